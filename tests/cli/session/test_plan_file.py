import io
import json
import zipfile

import pytest
from typer.testing import CliRunner

from estate import PASSWORD, PLANS
from node_labeler_cli.main import app
from node_labeler_cli.session import plan_file
from node_labeler_cli.session.plan_file import read_plans

PLAN = (PLANS / "add_role.json").read_text()


def binary_plan():
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("tfplan", PLAN)
    return content.getvalue()


def altered(**fields):
    return json.dumps(json.loads(PLAN) | fields)


def with_change(name, kind, edit):
    plan = json.loads((PLANS / f"{name}.json").read_text())
    plan["resource_changes"] = [each for each in plan["resource_changes"] if each["type"] == kind]
    edit(plan["resource_changes"][0]["change"])
    return json.dumps(plan)


def refusal(*arguments, stdin=None):
    run = CliRunner().invoke(
        app, ["plan", "--terraform-plan", *arguments], input=stdin, catch_exceptions=False
    )
    assert (run.exit_code, run.stdout, PASSWORD in run.stderr) == (2, "", False)
    return run.stderr


BAD = {
    "binary": binary_plan(),
    "empty": "",
    "cut": PLAN[:900],
    "state file": json.dumps({"version": 4, "resources": [PASSWORD]}),
    "state as show prints it": json.dumps({"format_version": "1.0", "values": {"root_module": PASSWORD}}),
    "the log of plan -json": '{"@level": "info"}\n{"@level": "info"}\n',
    "a list": "[]",
    "deep": "[" * 200_000,
    "version 2": altered(format_version="2.0"),
    "no changes in its changes": altered(resource_changes=[PASSWORD]),
    "resources with no changes": altered(
        resource_changes=None, planned_values={"root_module": {"resources": [{}]}}
    ),
    "no before": with_change("typo", "aws_autoscaling_group", lambda x: x.update(before=None)),
    "no after": with_change(
        "typo", "aws_autoscaling_group", lambda x: x.update(after=None, after_unknown={})
    ),
    "no tags": with_change("typo", "aws_autoscaling_group", lambda x: x["before"].pop("tag")),
    "no cluster": with_change(
        "other_sources", "aws_eks_node_group", lambda x: x["after"].pop("cluster_name")
    ),
}


@pytest.mark.parametrize("content", BAD.values(), ids=BAD)
def test_what_is_not_a_plans_json_is_refused_with_the_command_to_run(content):
    assert "terraform show -json" in refusal("-", stdin=content)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_a_plan_as_powershell_saves_it_is_read_like_any_other(tmp_path, encoding):
    (tmp_path / "plan.json").write_text(PLAN, encoding, newline="\r\n")
    assert read_plans([str(tmp_path / "plan.json")]) == read_plans([str(PLANS / "add_role.json")]) != []


def test_a_plan_from_opentofu_is_read_like_any_other():
    (change,) = read_plans([str(PLANS / "opentofu.json")])
    assert (change.after.name, change.after.tags) == ("web", {"node-labeler:roles": "web edge"})


def test_a_plan_that_is_too_large_is_refused(tmp_path, monkeypatch):
    with (tmp_path / "plan.json").open("wb") as sparse:
        sparse.truncate((256 << 20) + 1)
    assert "over 256 MB" in refusal(str(tmp_path / "plan.json"))
    monkeypatch.setattr(plan_file, "MAX_BYTES", 1 << 20)
    assert "over 1 MB" in refusal("-", stdin=PLAN + " " * (1 << 20))


def test_a_path_that_cannot_be_read_is_named(tmp_path):
    assert "missing.json could not be read" in refusal(str(tmp_path / "missing.json"))
    assert "Is a directory" in refusal(str(tmp_path))


@pytest.mark.parametrize("flags", ["--group web", "--instance i-1234", "--tag a=b", "--untag a"])
def test_a_plan_is_judged_whole_and_alone(flags):
    assert "Leave out" in refusal("-", *flags.split(), stdin=PLAN)


def read(tmp_path, content):
    (tmp_path / "plan.json").write_text(content)
    return read_plans([str(tmp_path / "plan.json")])


def test_a_plan_with_no_resource_changes_nothing(tmp_path):
    assert read(tmp_path, json.dumps({"format_version": "1.2", "planned_values": {"root_module": {}}})) == []


def test_a_tag_that_is_set_to_null_is_absent(tmp_path):
    def unset(change):
        change["after"].update(tags={"node-labeler:roles": None}, tags_all={})

    (change,) = read(tmp_path, with_change("other_sources", "aws_eks_node_group", unset))
    assert change.after.tags == {}


def test_a_groups_tags_are_also_read_from_the_list_that_older_providers_had(tmp_path):
    def move(change):
        change["after"].update(tags=change["after"]["tag"], tag=[])
        change["after_unknown"] = {}

    (change,) = read(tmp_path, with_change("typo", "aws_autoscaling_group", move))
    assert change.after.tags["node-labeler:taints"] == "batch:NoShedule"
