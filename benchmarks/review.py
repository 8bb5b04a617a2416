"""How the cost of reviewing a Terraform plan grows with the number of groups."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.canned import CannedFleet
from benchmarks.rig import BenchmarkRow, Rig
from benchmarks.workloads import measure_plan
from node_labeler_cli.sandbox import Sandbox, SandboxError
from node_labeler_cli.sandbox.account import CLUSTER, REGION
from node_labeler_cli.sandbox.cloud import query_reply

FEW_GROUPS = 200
GROWTH = 10
MOST_CPU_RATIO = 12
OWNED = {f"kubernetes.io/cluster/{CLUSTER}": "owned"}


def review(rig: Rig) -> list[BenchmarkRow]:
    sandbox = rig.sandbox
    fleet = CannedFleet(sandbox)
    fleet.other_tags = OWNED
    sandbox.aws.intercept(
        "autoscaling:DescribeLifecycleHooks", lambda call, _: query_reply(call, "<LifecycleHooks/>")
    )
    sandbox.deploy()
    sandbox.tag_cluster({"node-labeler:roles:pool": "@pool-name"})

    many_groups = FEW_GROUPS * GROWTH
    small = _cpu_seconds(sandbox, fleet, FEW_GROUPS)
    large = _cpu_seconds(sandbox, fleet, many_groups)
    return [
        BenchmarkRow(
            f"`plan` for a Terraform plan that creates {many_groups // 10:,} groups beside {many_groups:,}",
            f"{large:.1f} s of CPU; {small:.1f} s with a tenth of each; ratio {large / small:.1f}",
            f"ratio at most {MOST_CPU_RATIO}",
            met=large / small <= MOST_CPU_RATIO,
        )
    ]


def _cpu_seconds(sandbox: Sandbox, fleet: CannedFleet, groups: int) -> float:
    fleet.groups = groups
    changes = [_new_group(f"new-{number}") for number in range(groups // 10)]
    plan = {"format_version": "1.2", "planned_values": {}, "resource_changes": changes, "errored": False}
    sandbox.aws.calls.clear()
    with TemporaryDirectory() as folder:
        path = Path(folder, "plan.json")
        path.write_text(json.dumps(plan))
        result, cpu_seconds, _ = measure_plan(sandbox, ["--terraform-plan", str(path)])
    if sandbox.aws.count("autoscaling:DescribeLifecycleHooks") < groups:
        raise SandboxError("The review did not take every group for the cluster's.")
    if len(result["new_nodes"]) != len(changes):
        raise SandboxError("The review did not describe the next Node of each new group.")
    return cpu_seconds


def _new_group(name: str) -> dict[str, object]:
    tags = {"node-labeler:taints": f"dedicated={name}:NoSchedule", **OWNED}
    blocks = [{"key": key, "value": value, "propagate_at_launch": False} for key, value in tags.items()]
    after = {"name": name, "region": REGION, "tag": blocks}
    return {
        "address": f'aws_autoscaling_group.new["{name}"]',
        "mode": "managed",
        "type": "aws_autoscaling_group",
        "name": "new",
        "index": name,
        "provider_name": "registry.terraform.io/hashicorp/aws",
        "change": {"actions": ["create"], "before": None, "after": after, "after_unknown": {"id": True}},
    }
