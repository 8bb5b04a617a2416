"""modules/group agrees with the labeler, and its README's advice holds. No Terraform runs here."""

import pytest

from node_labeler.model import Owner
from node_labeler.tags.conditions import CAPACITY_TYPES
from node_labeler.tags.facts import HOST_FACTS, INSTANCE_FACTS
from node_labeler.tags.sources import Source
from node_labeler.tags.wishes import SourceWishes
from node_labeler_cli.assets import ROOT
from node_labeler_cli.sandbox.account import terraform_name
from terraform_module import Module

FACTS = [*INSTANCE_FACTS, *HOST_FACTS, "Pool_Name", "tag:example.com/Team", "TAG:a:b", "tag:", "pools", ""]
VALUES = ["spot", "'spot'", "ON_DEMAND", "a@b", "gpu*", "gpu?", "!gpu", "a=b", "gpu,ml", "", *CAPACITY_TYPES]
CONDITIONS = [
    f"{word}:{fact}={value}" for word in ("if", "unless", "Unless") for fact in FACTS for value in VALUES
]
REFERENCES = [*(f"@{fact}" for fact in FACTS), "'@pool-name'", "web-@pool-name", "@pool-name-web"]
ITEMS = {
    "roles": ["gpu", "if", "unless:pool", *REFERENCES, *(f"gpu={each}" for each in REFERENCES)],
    "labels": ["if=a", "node-role.kubernetes.io/@pool-name=", *(f"team={each}" for each in REFERENCES)],
    "taints": ["unless:NoSchedule", "unless:pool", *(f"pool={each}:NoSchedule" for each in REFERENCES)],
}


def module_accepts(kind, item):
    field = dict([item.split("=", 1)]) if kind == "labels" else [item]
    group = {"roles": [], "labels": {}, "taints": [], kind: field}
    return Module(ROOT / "terraform/modules/group", groups={"web": group}).accepts("groups")


def labeler_accepts(kind, item):
    read = SourceWishes.alone(Source(Owner.GROUP, "web", ((f"node-labeler:{kind}", item),)), set())
    return not (read.faults or read.possible_faults)


@pytest.mark.parametrize("kind", ITEMS)
def test_the_module_takes_the_conditions_and_references_that_the_labeler_takes(kind):
    # The labeler would read a comma as the start of another item, which a list has no need of.
    expected = {item: "," not in item and labeler_accepts(kind, item) for item in [*ITEMS[kind], *CONDITIONS]}
    assert [item for item in expected if module_accepts(kind, item) != expected[item]] == []


def test_a_hook_that_outlives_the_labeler_lets_launches_enter_service(sandbox):
    defaults = Module(ROOT / "terraform/modules/group").defaults
    group = sandbox.group("web", roles="web", hooked=False)
    group.hook(timeout=defaults["heartbeat_timeout"], default=defaults["default_result"])
    instance = group.launch()
    assert instance.state == "Pending:Wait"

    sandbox.clock.advance(seconds=defaults["heartbeat_timeout"] + 1)

    assert instance.state == "InService"


def test_tags_that_move_to_the_cluster_first_outlive_a_replacement_and_need_no_approval(sandbox):
    sweep = sandbox.function("sweep")
    tags = {"roles": "etl", "labels": "team=data", "taints": "dedicated=batch:NoSchedule"}
    old = sandbox.node_group(terraform_name("batch"), hooked=False).group
    old.tag(**tags)
    instances = [old.launch()]
    instances[0].register()
    sweep()

    sandbox.tag_cluster({f"node-labeler:{k}:batch": f"if:pool-name=batch {v}" for k, v in tags.items()})
    old.untag(*(f"node-labeler:{kind}" for kind in tags))
    instances.append(sandbox.node_group(terraform_name("batch", 2), hooked=False).launch())
    instances[1].register()

    assert "NeedsApproval" not in {each["reason"] for each in sweep().results}
    for node in (each.node for each in instances):
        assert (node.roles, node.labels["team"]) == ({"etl"}, "data")
        assert "dedicated=batch:NoSchedule" in node.taints
