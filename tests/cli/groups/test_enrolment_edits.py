"""What enrolling and unenrolling do to a group's tags, with no server."""

from unittest.mock import ANY

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from node_labeler.aws.hooks import LAUNCHING
from node_labeler.model import Hook
from node_labeler.settings import Settings
from node_labeler.tags.keys import is_ours
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.groups.advice import node_group_advice
from node_labeler_cli.groups.enrolment import plan_enrolment
from node_labeler_cli.groups.hook_choice import choose_hook
from node_labeler_cli.groups.spelling import read_tags
from node_labeler_cli.groups.unenrolment import plan_unenrolment
from node_labeler_cli.options import Snippet, Where
from node_labeler_cli.render.snippets.formats import render, render_all
from node_labeler_cli.session.groups import GroupDetails
from spellings import CA

WHERE = Where("prod", None, None, None)


def group(tags, name="web"):
    listed = [{"Key": key, "Value": value} for key, value in tags.items()]
    size = {"MinSize": 0, "MaxSize": 1, "AvailabilityZones": ["us-east-1a"]}
    return GroupDetails({"AutoScalingGroupName": name, "Tags": listed, **size})


def planned(group, asked):
    return plan_enrolment(group, asked, set(), autoscaler_tags=True, inherited=[])


def after(edit):
    return {key: value for key, value in (edit.group.tags | edit.tags).items() if key not in edit.removed}


def enrolled(tags, *, copies=True, **asked):
    return after(plan_enrolment(group(tags), asked, set(), autoscaler_tags=copies, inherited=[]))


def unenrolled(tags):
    return after(plan_unenrolment(group(tags), set()))


def read(tags):
    return read_tags("web", tags, set())


KEYS = st.sampled_from(["a", "b", "example.com/" + "c" * 60])
VALUES = st.sampled_from(["", "1", "2"])
OWN = st.dictionaries(KEYS.map(f"{CA}label/".__add__), VALUES | st.text(max_size=256))


@given(OWN, st.lists(st.tuples(st.dictionaries(KEYS, VALUES, min_size=1), st.booleans()), max_size=4))
def test_any_series_of_enrolments_is_undone_exactly(own, enrolments):
    tags = own
    for labels, copies in enrolments:
        tags = enrolled(tags, copies=copies, labels=[f"{key}={value}" for key, value in labels.items()])
        assert max(map(len, tags.values())) <= 256
    assert unenrolled(tags) == own


def test_a_long_list_of_kept_tags_spills_over_and_the_functions_take_no_notice_of_it():
    own = {f"{CA}label/example.com/label-{n}": "x" for n in range(20)}
    tags = enrolled(own, labels=[f"example.com/label-{n}=x" for n in range(20)])
    assert max(len(tags[key]) for key in ("node-labeler.kept", "node-labeler.kept.2")) <= 256
    assert (read(tags).warnings, unenrolled(tags)) == ([], own)


def test_an_overwritten_value_comes_back_once_no_tag_names_its_key():
    tags = enrolled({f"{CA}label/team": "ml"}, labels=["team=shop"])
    assert tags[f"{CA}label/team"] == "shop"
    assert enrolled(tags, labels=["tier=1"])[f"{CA}label/team"] == "ml"


def test_copies_are_still_known_after_our_tags_were_deleted_by_mistake():
    own = {f"{CA}label/team": "ml"}
    tags = enrolled(own, roles=["web"], labels=["team=shop"])
    stripped = {key: value for key, value in tags.items() if not is_ours(key)}
    assert unenrolled(stripped) == unenrolled(enrolled(stripped, roles=["web"])) == own


def test_what_someone_adds_or_edits_during_a_trial_stays():
    theirs = {f"{CA}label/team": "edited", f"{CA}label/tier": "1"}
    tags = enrolled({f"{CA}label/team": "ml"}, labels=["team=shop"]) | theirs
    assert unenrolled(tags) == unenrolled(enrolled(tags, labels=["tier=1"])) == theirs


def test_a_group_that_the_release_enrolled_loses_its_copies_and_nothing_else():
    own = {f"{CA}label/other": "1"}
    tags = own | {"node-labeler:labels": "team=ml", f"{CA}label/team": "ml"}
    assert unenrolled(tags) == unenrolled(enrolled(tags, roles=["web"])) == own


def test_no_autoscaler_tags_adds_none_and_drops_only_copies_that_became_false():
    assert enrolled({}, copies=False, roles=["web"]) == {"node-labeler:roles": "web"}
    tags = enrolled(enrolled({}, labels=["a=1", "b=1"]), copies=False, labels=["a=1", "b=2"])
    assert tags == {"node-labeler:labels": "a=1 b=2", f"{CA}label/a": "1", "node-labeler.kept": ANY}


def test_a_role_keeps_its_equals_sign_in_an_order_that_reads_back():
    tags = enrolled({}, roles=["worker=", "gpu", "spot=", "a=b"])
    assert tags["node-labeler:roles"] == "gpu a=b worker= spot="
    assert [wish.any_value for wish in read(tags).wishes.values()] == [True, False, False, False]


@pytest.mark.parametrize(
    ("old", "asked", "answered", "in_cluster", "result", "warned"),
    [
        (None, None, True, True, "CONTINUE", False),
        (None, "ABANDON", True, True, "ABANDON", True),
        ("ABANDON", None, True, True, "ABANDON", True),
        (None, "CONTINUE", True, True, "CONTINUE", False),
        (None, None, True, False, "CONTINUE", True),
        (None, "ABANDON", True, False, "ABANDON", True),
        (None, "ABANDON", False, True, "ABANDON", True),
        ("CONTINUE", None, True, False, "CONTINUE", True),
        ("ABANDON", None, True, False, "ABANDON", True),
        ("ABANDON", None, False, False, "ABANDON", True),
        ("CONTINUE", None, True, True, "CONTINUE", False),
    ],
)
def test_a_hook_abandons_only_if_it_did_or_is_asked_to(old, asked, answered, in_cluster, result, warned):
    settings = Settings.read({"CLUSTER_NAME": "prod"})
    old = old and Hook(settings.hook_name, LAUNCHING, 900, old)
    hook, warnings = choose_hook(settings, old, asked, answered=answered, in_cluster=in_cluster)
    assert (hook.default_result, bool(warnings)) == (result, warned)


@pytest.mark.parametrize("kind", [kind for kind in Snippet if kind is not Snippet.JSON])
@pytest.mark.parametrize("tags", [{}, {"eks:nodegroup-name": "web"}])
def test_with_no_hook_no_format_mentions_one(kind, tags):
    printed = render(planned(group(tags), {"roles": ["a"]}), kind, WHERE, "prod", "r")
    assert ("node-labeler:roles" in printed, "hook" in printed.lower()) == (True, False)


def test_several_groups_get_their_own_resources_and_documents():
    edits = [planned(group({}, name), {"roles": ["a"]}) for name in ("a-b", "a_b")]
    terraform, capa = (
        render_all(edits, [k, k], WHERE, "prod", "r") for k in (Snippet.TERRAFORM, Snippet.CAPA)
    )
    assert len({row for row in terraform.splitlines() if row.startswith("resource")}) == 2
    assert len(list(yaml.safe_load_all(capa))) == 2


def test_references_and_conditions_stay_as_typed_and_only_what_every_node_gets_is_copied():
    spot, spaced = "if:capacity-type=spot spot:PreferNoSchedule", '{"cost": "@tag:Cost Center"}'
    note = {"node-labeler:annotations": "owner=ml"}
    tags = enrolled(
        note, roles=["@pool", "a="], labels=["t=@tag:Team", spaced], taints=[spot, "b:NoSchedule"]
    )
    assert tags == note | {
        "node-labeler.kept": ANY,
        f"{CA}label/node-role.kubernetes.io/web": "",
        "node-labeler:roles": "@pool a=",
        "node-labeler:labels": "t=@tag:Team",
        "node-labeler:labels:2": spaced,
        "node-labeler:taints": "b:NoSchedule",
        "node-labeler:taints:2": spot,
        f"{CA}label/node-role.kubernetes.io/a": "",
        f"{CA}taint/b": ":NoSchedule",
    }
    assert unenrolled(tags) == {}


def test_a_node_template_tag_that_resembles_an_annotation_is_the_groups_own():
    own = {f"{CA}label/owner": "ml"}
    assert unenrolled(own | {"node-labeler:annotations": "owner=ml"}) == own


@pytest.mark.parametrize(
    ("roles", "problem"),
    [
        (["if:zone=a", "web"], "in one --role"),
        (["if:host=a web"], "only in the cluster's tags"),
        (["@poool"], "--role, item '@poool'"),
        (["a=1", "if:zone=z a=2"], "disagrees"),
        (["if:zone=a" + " web" * 70], "Split it"),
    ],
)
def test_a_wrong_reference_or_condition_is_refused(roles, problem):
    with pytest.raises(CannotRun, match=problem):
        enrolled({}, roles=roles)


@pytest.mark.parametrize(
    ("old", "new", "warned"),
    [
        ("old", ["old", "new"], False),
        ("@pool", ["new", "@pool"], False),
        ("if:zone=a old", ["new", "if:zone=a old"], False),
        ("old", ["new"], True),
        ("old", ["if:zone=a old"], True),
        ("@pool", ["@group"], True),
        ("a/b", ["new"], True),
    ],
)
def test_a_tag_is_said_to_be_replaced_only_if_something_in_it_goes(old, new, warned):
    edit = planned(group({"node-labeler:roles": old}), {"roles": new})
    assert any("replaces the tag" in warning for warning in edit.warnings) == warned


def test_a_node_groups_own_tags_are_advised_only_where_they_would_work():
    def advice(tags, role="a", **variables):
        edit = planned(group(tags), {"roles": [role]})
        return node_group_advice(edit, Settings.read({"CLUSTER_NAME": "prod", **variables}))

    managed = {"eks:nodegroup-name": "web"}
    assert "node-labeler:roles=a" in advice(managed)
    assert "ReadClusterTags" not in advice(managed)
    assert "ReadClusterTags=true" in advice(managed, READ_CLUSTER_TAGS="false")
    assert advice({}) is advice(managed | {"node-labeler:roles": "b"}) is None
    assert advice(managed, "if:zone=z,a") is None
