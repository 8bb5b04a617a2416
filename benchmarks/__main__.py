"""`make bench`: measure the built functions, print a table, and fail if a target is missed."""

import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.bursts import bursts, trickle
from benchmarks.chaos import Chaos
from benchmarks.checker import checker
from benchmarks.fleet import fleet
from benchmarks.load import launch_load, sweep_load
from benchmarks.node_groups import node_groups
from benchmarks.race import GATES, race
from benchmarks.review import review
from benchmarks.rig import BenchmarkRow, Rig
from benchmarks.speed import cold_start, late, latency
from benchmarks.watching import on_time, watch_cost
from benchmarks.workloads import workloads
from node_labeler_cli.sandbox import Sandbox
from node_labeler_cli.sandbox.manners import behave_like_aws
from node_labeler_cli.terminal import count


def gate(rig: Rig) -> list[BenchmarkRow]:
    strays = {}
    for form in GATES:
        strays[form] = race(rig.sandbox, rig.function("launch"), form, nodes=50).strays
        rig.sandbox.reset()
    result = "{none} with no gate; {kubelet} with the flag; {policy} with the policy".format_map(strays)
    met = strays["none"] > 0 and strays["kubelet"] == strays["policy"] == 0
    return [BenchmarkRow("Stray pods on 50 Nodes, labeler 2 s late", result, "none behind a gate", met)]


def faults(rig: Rig) -> list[BenchmarkRow]:
    limits = behave_like_aws(rig.sandbox.aws)
    tally = Chaos(rig.sandbox, seed=1, hangs=10).run(rig.function, launches=1000, batch=100)
    breaches = ", ".join(f"{nodes} {kind}" for kind, nodes in tally.breaches.items())
    result = (
        f"{tally.in_service:,} labelled and in service after {count(tally.sweeps, 'sweep')}; "
        f"{breaches or 'no promise broken'}"
    )
    met = tally.in_service == 1000 and not tally.breaches
    return [
        BenchmarkRow(
            f"1,000 launches, {tally.faults:,} of {tally.calls:,} calls failing, "
            f"and {sum(each.throttled for each in limits):,} more over AWS's rate limits",
            result,
            "all in service; no promise broken",
            met,
        )
    ]


PARTS: dict[str, Callable[[Rig], list[BenchmarkRow]]] = {
    part.__name__: part
    for part in (
        latency,
        late,
        cold_start,
        bursts,
        trickle,
        launch_load,
        sweep_load,
        fleet,
        node_groups,
        on_time,
        watch_cost,
        gate,
        faults,
        checker,
        workloads,
        review,
    )
}


def main(build: Path, names: list[str]) -> int:
    if unknown := set(names) - PARTS.keys():
        sys.exit(f"No such part: {', '.join(unknown)}. Choose from {', '.join(PARTS)}.")
    print("| Measure | Result | Target | Met |\n|---|---|---|---|")
    missed = False
    for name in names or PARTS:
        with Sandbox() as sandbox:
            for row in PARTS[name](Rig(sandbox, build)):
                print(
                    f"| {row.measure} | {row.result} | {row.target} | {'yes' if row.met else 'NO'} |",
                    flush=True,
                )
                missed |= not row.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
