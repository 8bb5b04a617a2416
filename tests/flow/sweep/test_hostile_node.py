"""Everything here is done with the rights of the Node's own kubelet."""

import json
from contextlib import suppress
from itertools import count

import pytest

from node_labeler.model import Slot
from node_labeler.own_keys import marker
from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.cluster import NODES, ApiRefusal
from spellings import CA, LEDGER, PAUSE, ledger

ADMIN = "node-role.kubernetes.io/admin"
TAINT = "dedicated=gpu:NoSchedule"


def test_a_node_cannot_touch_its_roles_markers_or_taints_or_start_afresh(cluster, serving):
    name, before = serving.node_name, serving.node
    attempts = [
        lambda: cluster.label(name, {ADMIN: ""}, as_node=True),
        lambda: cluster.label(name, dict.fromkeys(before.markers), as_node=True),
        lambda: cluster.label(name, dict.fromkeys(before.markers, "instance"), as_node=True),
        lambda: cluster.label(name, {marker(Slot.taint("theirs", "NoSchedule")): "group"}, as_node=True),
        lambda: cluster.label(name, {PAUSE: "paused"}, as_node=True),
        lambda: cluster.taint(name, remove=TAINT, as_node=True),
        lambda: cluster.request("DELETE", f"{NODES}/{name}", as_node=name),
    ]
    for attempt in attempts:
        with pytest.raises(ApiRefusal, match="403"):
            attempt()
    assert serving.node == before


def test_claiming_a_privileged_instance_gains_no_role(sandbox, cluster, gpu, launch, sweep):
    target, attacker = sandbox.group("admin", roles="admin").launch(), gpu.launch()
    cluster.register(
        attacker.dns_name, provider_id=target.provider_id, address=target.address, taints=[TAINT]
    )
    before = attacker.node
    launch(target.event)
    assert set(sweep().reasons.values()) == {"IdentityMismatch"}
    assert (attacker.node, target.state, attacker.state) == (before, "Pending:Wait", "Pending:Wait")


@pytest.mark.parametrize(
    "disguise",
    [
        {"spec": {"providerID": "aws:///us-east-1a/i-0123456789abcdef0"}},
        {"spec": {"providerID": "aws:///us-east-1a/fargate-ip-10-0-0-1"}},
        {"spec": {"providerID": "eks-hybrid:///us-east-1/sandbox/mi-1"}},
        {"metadata": {"annotations": {marker(Slot.label("node-role.kubernetes.io/gpu")): "none"}}},
    ],
)
def test_no_disguise_keeps_a_revoked_role_or_sheds_a_taint(sandbox, cluster, gpu, sweep, disguise, dated):
    instance = gpu.launch()
    instance.backdate(minutes=1)
    name = instance.register(provider_id="").name
    assert sweep().reason == "Labeled"

    cluster.patch(name, disguise, as_node=True)
    elsewhere = {"status": {"addresses": [{"type": "InternalIP", "address": "10.0.31.31"}]}}
    cluster.request("PATCH", f"{NODES}/{name}/status", elsewhere, as_node=name)
    gpu.untag("node-labeler:roles")
    sandbox.tag_cluster(approve=dated("gpu dedicated"))
    sweep()

    assert (instance.node.roles, instance.node.taints) == (set(), {TAINT})


def test_pointing_at_an_untainted_instance_sheds_no_taint(sandbox, cluster, gpu, sweep, dated):
    instance, plain = gpu.launch(), sandbox.group("plain", roles="plain").launch()
    instance.backdate(minutes=1)
    instance.register(provider_id="")
    sweep()
    cluster.patch(instance.node_name, {"spec": {"providerID": plain.provider_id}}, as_node=True)
    sandbox.tag_cluster(approve=dated("dedicated"))
    for identity in ("name", "address"):
        sweep(NodeIdentity=identity)
        assert (instance.node.roles, instance.node.taints) == (set(), {TAINT})


def test_a_stale_node_keeps_its_labels_when_its_address_is_reused(gpu, serving, sweep):
    before = serving.node
    serving.terminate()
    successor = gpu.launch(address=serving.address)
    assert (sweep().reasons, serving.node) == ({successor.id: "IdentityMismatch"}, before)


def test_a_node_that_wins_every_race_still_loses_its_role_and_gets_its_taint(
    sandbox, cluster, gpu, serving, sweep, dated
):
    name, writes = serving.node_name, count()
    cluster.taint(name, add={"key": "theirs", "effect": "NoSchedule", "timeAdded": "2026-01-02T03:04:05Z"})
    bare = gpu.launch()
    bare.register()
    gpu.tag(roles="other", taints="new:NoSchedule", approve=dated("gpu dedicated"))

    def get_in_first(call, forward):
        target = name if name in call.request.target else bare.node_name
        cluster.patch(target, {"metadata": {"annotations": {"n": str(next(writes))}}}, as_node=True)
        return forward()

    sandbox.proxy().intercept("patch nodes", get_in_first)
    assert set(sweep().reasons.values()) == {"Labeled"}
    assert (serving.node.roles, serving.node.taints) == ({"other"}, {"new:NoSchedule", "theirs:NoSchedule"})
    assert (bare.node.roles, bare.node.taints) == ({"other"}, {"new:NoSchedule"})


def test_a_contended_write_still_loses_no_rivals_taint(sandbox, cluster, gpu, serving, sweep, dated):
    gpu.tag(taints="new:NoSchedule", approve=dated("dedicated"))
    rivals = iter(range(5))
    add_taint = faults.first(lambda: cluster.taint(serving.node_name, add=f"r{next(rivals)}:NoSchedule"))
    sandbox.proxy().intercept("patch nodes", add_taint, times=5)
    assert sweep().reason == "Labeled"
    assert serving.node.taints == {"new:NoSchedule", *(f"r{n}:NoSchedule" for n in range(5))}


@pytest.mark.parametrize(
    "tampering",
    [{"labels": {"team": "mine"}}, {"labels": {"own": "1"}, "annotations": {LEDGER: ledger("team", "own")}}],
    ids=["changed label", "forged ledger"],
)
def test_a_loss_that_a_node_causes_holds_up_no_approved_revocation(cluster, gpu, sweep, tampering, dated):
    gpu.tag(labels="team=ml")
    instances = gpu.launch_many(2)
    names = [instance.register().name for instance in instances]
    sweep()
    for name in names:
        cluster.patch(name, {"metadata": tampering}, as_node=True)
    gpu.tag(roles="other", approve=dated("gpu"))

    assert set(sweep().reasons.values()) == {"NeedsApproval"}
    for node in map(cluster.node, names):
        # The new role waits with the loss that the node caused.
        assert node.roles == set()
        assert tampering["labels"].items() <= node.labels.items()


def test_a_node_that_fills_its_annotations_still_loses_its_role(cluster, gpu, serving, sweep, dated):
    gpu.tag(labels="team=ml")
    sweep()
    full = {"filler": "x" * (256 * 1024 - len("filler"))}
    cluster.annotate(serving.node_name, {LEDGER: None, **full}, as_node=True)
    # The new label needs an entry in the ledger, for which there is no room.
    gpu.tag(roles="other", labels="team=ml tier=1", approve=dated("gpu"))

    assert sweep().reason == "Labeled"
    node = serving.node
    assert (node.roles, node.labels["tier"], node.annotations == full) == ({"other"}, "1", True)
    assert sweep().results == []


def test_a_node_that_forges_its_ledger_before_every_write_still_loses_its_role(
    sandbox, cluster, gpu, serving, sweep, quick_retries, dated
):
    def forge():
        key = f"own{next(writes)}"
        forged = {"labels": {key: "1"}, "annotations": {LEDGER: ledger(key)}}
        cluster.patch(serving.node_name, {"metadata": forged}, as_node=True)

    writes = count()
    gpu.tag(roles="other", labels="team=ml", approve=dated("gpu"))
    sandbox.proxy().intercept("patch nodes", faults.first(forge))
    sweep()
    assert (serving.node.roles, serving.node.taints) == (set(), {TAINT})


@pytest.mark.parametrize("gated", [True, False], ids=["gated", "ungated"])
def test_a_node_cannot_choose_the_value_of_a_node_template_taint(sandbox, launch, gated):
    instance = sandbox.group(
        "gpu", {CA + "taint/dedicated": "gpu:NoSchedule"}, autoscaler_tags="all"
    ).launch()
    instance.register(gated=gated, taints=["dedicated=mine:NoSchedule"])
    launch(instance.event)
    assert (instance.node.taints, instance.state) == ({TAINT}, "InService")


def test_reporting_another_address_sheds_no_taint(sandbox, cluster, gpu, sweep):
    instance, plain = gpu.launch(), sandbox.group("plain", roles="plain").launch()
    name = instance.register("worker", provider_id="").name
    plain.register("neighbour", provider_id="")
    sweep(NodeIdentity="address")
    assert instance.node.taints == {TAINT}
    for address in (plain.address, "10.0.31.31"):
        status = {"status": {"addresses": [{"type": "InternalIP", "address": address}]}}
        cluster.request("PATCH", f"{NODES}/{name}/status", status, as_node=name)
        sweep(NodeIdentity="address")
        assert instance.node.taints == {TAINT}


def test_a_node_that_grows_to_etcds_limit_still_loses_its_role(cluster, gpu, serving, sweep, capsys, dated):
    name, size = serving.node_name, 0
    for step in (2**power for power in range(20, -1, -1)):
        images = {"status": {"images": [{"names": ["x" * (size + step)]}]}}
        with suppress(ApiRefusal):
            cluster.request("PATCH", f"{NODES}/{name}/status", images, as_node=name)
            size += step
    gpu.tag(roles="a b c d e f", taints="other:NoSchedule", approve=dated("gpu dedicated"))

    for _ in range(2):
        assert sweep().reason == "Forbidden"
        assert (serving.node.roles, serving.node.taints) == (set(), {TAINT})
        assert json.loads(capsys.readouterr().out.splitlines()[-1])["BlockedNodes"] == [1]
    assert {event["reason"] for event in cluster.warnings(name)} == {"Forbidden"}


@pytest.mark.parametrize(
    "text",
    ["a\n  Warning  Forged", "a\x9b2J", "a\u202eb", "x" * 245_000],
    ids=["newline", "C1", "bidi", "huge"],
)
def test_an_annotations_value_is_escaped_and_shortened_wherever_it_is_told(
    cluster, gpu, serving, sweep, text
):
    gpu.tag(annotations="note=1")
    sweep()
    cluster.annotate(serving.node_name, {"note": text}, as_node=True)
    gpu.untag("node-labeler:annotations")
    told = [sweep().message, *(event["message"] for event in cluster.events(serving.node_name))]
    assert all(each.isprintable() and len(each) < 600 for each in told)
    assert sum("remove annotation note=" in each and "no tag asks for it" in each for each in told) == 2


@pytest.mark.parametrize(("taints", "roles"), [(TAINT, {"other"}), ("new:NoSchedule", set())])
def test_a_node_whose_taints_keep_changing_still_loses_its_role(
    sandbox, cluster, gpu, serving, sweep, quick_retries, taints, roles, dated
):
    flips = count()
    flip = faults.first(lambda: cluster.taint(serving.node_name, add=f"pressure{next(flips)}:NoSchedule"))
    gpu.tag(roles="other", taints=taints, approve=dated("gpu dedicated"))
    sandbox.proxy().intercept("patch nodes", flip)
    assert sweep().reason == ("Labeled" if roles else "ClusterUnreachable")
    assert (serving.node.roles, TAINT in serving.node.taints) == (roles, True)
