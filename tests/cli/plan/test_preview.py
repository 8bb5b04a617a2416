import pytest

from node_labeler_cli.enrolment.preview import preview_losses
from node_labeler_cli.plan.daemon_sets import selects
from node_labeler_cli.plan.edits import TagEdit
from node_labeler_cli.shared.errors import CannotRun
from node_labeler_cli.shared.options import Where


def test_a_preview_counts_only_what_the_edited_groups_lose(sandbox, gpu, sweep):
    other = sandbox.group("web", roles="web")
    for instance in [*gpu.launch_many(2), other.launch()]:
        instance.register()
    sweep()
    other.tag(roles="shop")
    where = Where("sandbox", None, None, None)

    assert not preview_losses(where, {"gpu": TagEdit({"node-labeler:roles": "gpu batch"}, ())})
    (lost,) = preview_losses(where, {"gpu": TagEdit({}, ["node-labeler:taints"])}).keys
    assert (lost.kind, lost.key, lost.nodes) == ("taint", "dedicated", 2)
    with pytest.raises(CannotRun, match="no EKS cluster"):
        preview_losses(Where("other", None, None, None), {})


def requiring(*terms):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(terms)}}
    return {"affinity": {"nodeAffinity": required}}


def term(key, operator, *values, kind="matchExpressions"):
    return {kind: [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("pod", "selected"),
    [
        ({}, True),
        ({"nodeSelector": {"role": ""}}, True),
        ({"nodeSelector": {"role": "", "team": "web"}}, False),
        (requiring(term("team", "In", "ml", "web")), True),
        (requiring(term("team", "NotIn", "ml")), False),
        (requiring(term("absent", "NotIn", "ml")), True),
        (requiring(term("role", "Exists")), True),
        (requiring(term("role", "DoesNotExist")), False),
        (requiring(term("gpus", "Gt", "3")), True),
        (requiring(term("gpus", "Lt", "3")), False),
        (requiring(term("team", "Gt", "3")), False),
        (requiring({}), False),
        (requiring(term("absent", "Exists"), term("role", "Exists")), True),
        (requiring(term("role", "Exists") | term("metadata.name", "In", "b", kind="matchFields")), False),
        ({"nodeSelector": {"team": "web"}} | requiring(term("role", "Exists")), False),
    ],
)
def test_a_daemon_set_selects_by_node_selector_and_required_affinity(pod, selected):
    assert selects(pod, "a", {"role": "", "team": "ml", "gpus": "4"}) is selected
