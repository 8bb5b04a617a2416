import pytest

from node_labeler_cli.errors import CannotRun
from node_labeler_cli.groups.enrolment import plan_enrolment
from node_labeler_cli.groups.spelling import spell_tags
from node_labeler_cli.session.groups import GroupDetails

MIXED = "unless:pool=burst team=ml node-role.kubernetes.io/web="


def group_with(key, value):
    return GroupDetails({"AutoScalingGroupName": "web", "Tags": [{"Key": key, "Value": value}]})


def planned(group, asked):
    return plan_enrolment(group, asked, set(), autoscaler_tags=True, inherited=[])


def test_an_option_with_an_exception_is_one_tag_of_its_own():
    assert spell_tags("labels", ["pool=@pool-name", MIXED, "if:pool-name=web a=b"], set()) == {
        "node-labeler:labels": "pool=@pool-name",
        "node-labeler:labels:2": MIXED,
        "node-labeler:labels:3": "if:pool-name=web a=b",
    }


def test_enrolling_again_with_the_same_exception_replaces_nothing():
    edit = planned(group_with("node-labeler:labels", MIXED), {"labels": [MIXED]})
    assert [warning for warning in edit.warnings if "replaces" in warning] == []


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("if:pool=gpu a=b:NoShedule", "NoShedule"),
        ("unless:pool=gpu a=b:NoShedule", "NoShedule"),
        ("unless:pool a=b:NoSchedule", "write unless:FACT=VALUE"),
        ("unless:pool=gpu", "nothing to limit"),
    ],
)
def test_a_wrong_item_is_refused_whatever_its_conditions(value, cause):
    with pytest.raises(CannotRun, match=cause):
        spell_tags("taints", [value], set())


@pytest.mark.parametrize(("day", "warned"), [("2027-01-05", False), ("2027-13-05", True)])
def test_an_approval_stays_and_a_malformed_date_is_a_warning(day, warned):
    group = group_with("node-labeler:approve", f"old until:{day}")
    edit = planned(group, {"roles": ["web"]})
    assert edit.tags["node-labeler:approve"] == f"old until:{day}"
    assert ["until:YYYY-MM-DD" in warning for warning in edit.warnings] == [True] * warned
