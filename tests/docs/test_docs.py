import os
import re
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from builders import wished
from doc_examples import marked, script
from node_labeler.reasons import Reason
from node_labeler.settings import ENVIRONMENT, Settings
from node_labeler.tags.keys import TAGS
from node_labeler_cli.assets import ROOT
from node_labeler_cli.check import limits
from stack_template import source

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("terraform/**/*.md")])
BIN = Path(sys.executable).parent


def table(page, name):
    (rows,) = marked(page, name)
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows.splitlines()[2:]]


def code(cell):
    return re.findall("`([^`]*)`", cell)


@pytest.mark.parametrize("page", ["README.md", "docs/reference/tags.md"])
def test_each_example_tag_gives_the_result_beside_it(page):
    rows = {code(tag)[0]: (code(value)[0], set(code(result))) for tag, value, result in table(page, "tags")}
    assert list(rows) == list(TAGS[:3] if page == "README.md" else TAGS)
    for tag in ("node-labeler:autoscaler-tags", "node-labeler:approve", "node-labeler:wait"):
        rows.pop(tag, None)
    assert {tag: wished({tag: value}) for tag, (value, _) in rows.items()} == {
        t: r for t, (_, r) in rows.items()
    }


def test_the_parameter_table_agrees_with_the_template_and_the_code():
    parameters = source()["Parameters"]
    documented = {
        code(name)[0]: default for name, default, _ in table("docs/reference/parameters.md", "parameters")
    }
    spelled = {None: "required", "": "empty"}
    assert documented == {
        name: spelled.get(spec.get("Default"), f"`{spec.get('Default')}`")
        for name, spec in parameters.items()
    }
    defaults = {variable: str(parameters[name].get("Default", "c")) for name, variable in ENVIRONMENT.items()}
    assert Settings.read(defaults) == Settings.read({"CLUSTER_NAME": "c"})


def test_the_reason_and_alarm_tables_agree_with_the_code_and_the_template():
    def hook(reason):
        if reason.continues:
            return "continued"
        if reason.holds:
            return "held"
        return "left alone" if reason in {Reason.NODE_NOT_FOUND, Reason.NODE_NOT_READY} else "nothing"

    page = "docs/guides/troubleshoot.md"
    assert {code(row[0])[0]: row[1] for row in table(page, "reasons")} == {
        reason: hook(reason) for reason in Reason
    }
    alarms = [
        name for name, each in source()["Resources"].items() if each["Type"] == "AWS::CloudWatch::Alarm"
    ]
    assert [code(row[0])[0] for row in table("docs/reference/monitoring.md", "alarms")] == alarms


def test_the_checkers_limits_are_the_documented_ones():
    numbers = [int(row[1].split()[0].replace(",", "")) for row in table("docs/guides/check.md", "limits")]
    assert numbers == [
        limits.MAX_BYTES >> 20,
        limits.MAX_DEPTH,
        limits.MAX_LAYERS,
        limits.MAX_VALUES,
        limits.MAX_RESULTS,
    ]


def leads_somewhere(path, anchor):
    headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if path.is_file() else []
    anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
    return path.exists() and (not anchor or anchor in anchors)


def test_no_command_of_the_manual_repeats_a_default_or_sets_an_unknown_parameter():
    defaults = {name: str(spec.get("Default")) for name, spec in source()["Parameters"].items()}
    given = set()
    for page in PAGES:
        for command in re.findall(r"(?m)^node-labeler install .*", page.read_text().replace("\\\n", "")):
            given.update(re.findall(r"--set (\w+)=(\S+)", command))
    assert given
    assert [(name, value) for name, value in given if defaults[name] == value] == []


def test_every_link_leads_somewhere():
    links = [
        (page, target, anchor)
        for page in PAGES
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert links
    assert [
        (page.name, target, anchor)
        for page, target, anchor in links
        if not leads_somewhere(page.parent / target if target else page, anchor)
    ] == []


def test_every_page_that_shipped_code_names_exists():
    code = [f"{folder}/**/*.py" for folder in ("functions", "layers", "cli")]
    config = ["template.yaml", "terraform/**/*.tf", "manifests/*", "policies/*", "Makefile", "pyproject.toml"]
    named = {
        (str(path.relative_to(ROOT)), page, anchor)
        for pattern in code + config
        for path in ROOT.glob(pattern)
        if ".terraform" not in path.parts
        for page, anchor in re.findall(r"([\w/-]+\.md)\b#?([\w-]*)", path.read_text())
    }
    assert named
    assert [each for each in named if not leads_somewhere(ROOT / each[1], each[2])] == []


def test_the_readme_installs_with_one_command_that_needs_no_setting_and_names_whom_to_tell():
    assert script("README.md", "install").split()[:-1] == [
        *("node-labeler", "install"),
        *("--cluster", "sandbox"),
        "--notify",
    ]


def test_the_checkers_example_prints_what_the_page_shows():
    command, _, shown = script("docs/guides/check.md", "example").removeprefix("$ ").partition("\n")
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "COLUMNS": "80"}
    done = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
    assert done.stdout.strip() == shown.strip()


def test_the_hook_guides_aws_commands_enrol_a_group(sandbox, shell, launch):
    group = sandbox.group("web", hooked=False)
    shell(script("docs/guides/hook.md", "enrol"))
    instance = group.launch()
    instance.register()
    assert (launch(instance.event).reason, instance.node.roles) == ("Labeled", {"web"})


def test_the_readmes_one_tag_gives_every_kind_of_pool_its_role(sandbox, shell, sweep):
    instances = {
        "managed": sandbox.node_group("managed", hooked=False).launch(),
        "eksctl": sandbox.group("a", {"alpha.eksctl.io/nodegroup-name": "eksctl"}, hooked=False).launch(),
        "kops": sandbox.group("b", {"kops.k8s.io/instancegroup": "kops"}, hooked=False).launch(),
        "karpenter": sandbox.instance({"karpenter.sh/nodepool": "karpenter"}),
        "auto": sandbox.instance({"eks:kubernetes-node-pool-name": "auto"}),
        "terraform": sandbox.group("terraform-20260102030405060700000001", hooked=False).launch(),
        "plain": sandbox.group("plain", hooked=False).launch(),
    }
    for instance in instances.values():
        instance.register()
    shell(script("README.md", "one-tag"))
    sweep()
    assert [each.node.roles for each in instances.values()] == [{pool} for pool in instances]


def test_two_tags_rename_one_pools_role(sandbox, shell, sweep):
    burst, other = (sandbox.instance({"karpenter.sh/nodepool": pool}) for pool in ("burst", "other"))
    burst.register()
    other.register()
    add, leave_out = script("docs/guides/change-tags.md", "rename-pool").splitlines(keepends=True)
    roles = []
    for step in ("", add, leave_out):
        shell(script("README.md", "one-tag") + step)
        sweep()
        roles.append(burst.node.roles)
    assert roles == [{"burst"}, {"burst", "frontend"}, {"burst", "frontend"}]

    sandbox.tag_cluster(approve=f"until:{sandbox.clock().date() + timedelta(days=1)} burst")
    sweep()
    assert (burst.node.roles, other.node.roles) == ({"frontend"}, {"other"})
