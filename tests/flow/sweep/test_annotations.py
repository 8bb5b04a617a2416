from spellings import LEDGER

KEY = "karpenter.sh/do-not-disrupt"


def test_an_annotation_is_set_repaired_and_revoked_and_others_stay(cluster, gpu, serving, sweep):
    theirs = {"theirs": "1", "found": "same"}
    cluster.annotate(serving.node_name, theirs)
    gpu.tag(annotations=f"{KEY}=true found=same")
    sweep()
    assert serving.node.annotations[KEY] == "true"

    for drift in ("false", None):
        cluster.annotate(serving.node_name, {KEY: drift}, as_node=True)
        sweep()
        assert serving.node.annotations[KEY] == "true"

    gpu.untag("node-labeler:annotations")
    sweep()
    assert serving.node.annotations == theirs


def test_a_kubelet_that_fills_its_annotations_cannot_keep_a_role(cluster, gpu, serving, sweep, dated):
    full = {"filler": "x" * (256 * 1024 - len("filler"))}
    cluster.annotate(serving.node_name, {LEDGER: None, **full}, as_node=True)
    gpu.tag(roles="other", approve=dated("gpu"), annotations=f"{KEY}=true")

    response = sweep()
    assert (serving.node.roles, KEY in serving.node.annotations) == ({"other"}, False)
    assert (response.reason, KEY in response.message) == ("Rejected", True), response.message

    cluster.annotate(serving.node_name, {"filler": None}, as_node=True)
    sweep()
    assert serving.node.annotations[KEY] == "true"


def test_an_annotation_is_revoked_from_a_node_whose_annotations_are_full(cluster, gpu, serving, sweep):
    gpu.tag(annotations=f"{KEY}=true")
    sweep()
    used = sum(len(key + value) for key, value in serving.node.annotations.items())
    cluster.annotate(serving.node_name, {"filler": "x" * (256 * 1024 - used - len("filler"))}, as_node=True)
    assert KEY in serving.node.annotations
    gpu.untag("node-labeler:annotations")
    sweep()
    assert list(serving.node.annotations) == ["filler"]
