import pytest


def test_the_api_server_accepts_the_manifests_and_gates_by_the_selector(sandbox, cluster, cli):
    selector = "pool in (y, 1e3),tier!=0,team, !skip"
    printed = cli("manifests", "--gate", selector, "--api-version", "v1beta1").out
    chosen = {"pool": "y", "team": ""}
    with sandbox.gate_policy(printed, chosen):
        variants = [
            chosen,
            chosen | {"pool": "1e3"},
            chosen | {"tier": "0"},
            chosen | {"skip": ""},
            {"pool": "y"},
        ]
        gated = [cluster.register(f"n{n}", labels=labels).gated for n, labels in enumerate(variants)]
    assert gated == [True, True, False, False, False]


def test_json_is_accepted_too(cluster, cli):
    applied = cluster.kubectl(
        "apply", "--dry-run=server", "-f", "-", stdin=cli("manifests", "--format", "json").out
    )
    assert len(applied.splitlines()) == 4


@pytest.mark.parametrize("selector", ["", "a=b,", "a in ()", "a=b: c", "A/b=c", "a==b=c"])
def test_a_wrong_or_empty_selector_prints_nothing(cli, selector):
    run = cli("manifests", "--gate", selector)
    assert (run.code, run.out, "--gate" in run.err) == (2, "", True)
