import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from builders import wished
from doc_examples import examples
from node_labeler.reasons import Reason
from node_labeler.settings import ENVIRONMENT, Settings
from node_labeler.tags.resource import TAGS
from node_labeler_assets import ROOT
from node_labeler_cli.check import limits
from node_labeler_sandbox import binaries
from node_labeler_sandbox.account import without_accounts
from stack_template import source

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("terraform/**/*.md")])
BIN = Path(sys.executable).parent


def marked(page, name):
    found = examples((ROOT / page).read_text(), name)
    assert found, f"{page} has nothing marked {name}"
    return found


def table(page, name):
    (rows,) = marked(page, name)
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows.splitlines()[2:]]


def code(cell):
    return re.findall("`([^`]*)`", cell)


def script(page, name):
    return "".join(marked(page, name)).replace("prod", "sandbox")


@pytest.mark.parametrize("page", ["README.md", "docs/tags.md"])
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
        code(name)[0]: (variable, default)
        for name, variable, default, _ in table("docs/deploy.md", "parameters")
    }
    spelled = {None: "required", "": "empty"}
    assert documented == {
        name: (
            f"`{ENVIRONMENT[name]}`" if name in ENVIRONMENT else "-",
            spelled.get(spec.get("Default"), f"`{spec.get('Default')}`"),
        )
        for name, spec in parameters.items()
    }
    defaults = {variable: str(parameters[name].get("Default", "c")) for name, variable in ENVIRONMENT.items()}
    assert Settings.read(defaults) == Settings.read({"CLUSTER_NAME": "c"})


def test_the_reason_and_alarm_tables_agree_with_the_code_and_the_template():
    def hook(reason):
        unanswered = "left alone" if reason in {Reason.NODE_NOT_FOUND, Reason.NODE_NOT_READY} else "nothing"
        return "continued" if reason.continues else "held" if reason.holds else unanswered

    page = "docs/troubleshooting.md"
    assert {code(row[0])[0]: row[1] for row in table(page, "reasons")} == {
        reason: hook(reason) for reason in Reason
    }
    alarms = [
        name for name, each in source()["Resources"].items() if each["Type"] == "AWS::CloudWatch::Alarm"
    ]
    assert [code(row[0])[0] for row in table(page, "alarms")] == alarms


def test_the_checkers_limits_are_the_documented_ones():
    numbers = [int(row[1].split()[0].replace(",", "")) for row in table("docs/check.md", "limits")]
    assert numbers == [
        limits.MAX_BYTES >> 20,
        limits.MAX_DEPTH,
        limits.MAX_LAYERS,
        limits.MAX_VALUES,
        limits.MAX_RESULTS,
    ]


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if path.is_file() else []
            anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
            if not path.exists() or (anchor and anchor not in anchors):
                broken.append((page.name, target, anchor))
    assert broken == []


def test_the_checkers_example_prints_what_the_page_shows():
    command, _, shown = script("docs/check.md", "example").removeprefix("$ ").partition("\n")
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "COLUMNS": "80"}
    done = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
    assert done.stdout.strip() == shown.strip()


def test_the_readmes_aws_commands_enrol_a_group(sandbox, shell, launch):
    group = sandbox.group("web", hooked=False)
    shell(script("README.md", "enrol"))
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
    sweep(MaxRemovals=0, ReadClusterTags="true")
    assert [each.node.roles for each in instances.values()] == [{pool} for pool in instances]


def test_two_tags_rename_one_pools_role(sandbox, shell, sweep):
    burst, other = (sandbox.instance({"karpenter.sh/nodepool": pool}) for pool in ("burst", "other"))
    burst.register()
    other.register()
    page = (ROOT / "docs" / "changing-tags.md").read_text()
    add, leave_out = re.findall(r"aws eks tag-resource .*\n", page)
    roles = []
    for step in ("", add, leave_out):
        shell(script("README.md", "one-tag") + step)
        sweep(ReadClusterTags="true")
        roles.append((burst.node.roles, other.node.roles))
    assert roles == [({"burst"}, {"other"}), ({"burst", "frontend"}, {"other"}), ({"frontend"}, {"other"})]


def test_the_removal_page_lists_the_groups_that_have_our_hook(sandbox, shell, tmp_path):
    sandbox.group("web")
    sandbox.group("other", hooked=False).hook("theirs")
    shell(f"{{\n{script('docs/removal.md', 'find-hooks')}}} >found")
    assert (tmp_path / "found").read_text().split() == ["web"]


def test_the_removal_page_finds_the_tags_of_a_group_with_no_hook_and_of_the_cluster(sandbox, shell, tmp_path):
    sandbox.group("trial", roles="web", hooked=False)
    sandbox.group("other", {"Team": "ml"}, hooked=False)
    shell(script("README.md", "one-tag") + script("docs/removal.md", "untag-cluster"))
    shell(f"{{\n{script('docs/removal.md', 'find-tags')}}} >found")
    assert (tmp_path / "found").read_text().split() == ["trial"]
    assert not sandbox.aws.client("eks").describe_cluster(name="sandbox")["cluster"].get("tags")


def test_the_plain_way_out_releases_every_instance_and_lifts_every_gate(sandbox, shell, sweep):
    group = sandbox.group("web", roles="web")
    serving = group.launch()
    serving.register()
    sweep()
    waiting, pooled = group.launch(), group.launch(into_pool=True)
    waiting.register(gated=True)

    kubectl = f'kubectl() {{ "{binaries.find("kubectl")}" --cache-dir=. "$@"; }}\n'
    shell(kubectl + script("docs/removal.md", "plain-way-out"))

    assert (waiting.state, pooled.state, waiting.node.gated) == ("InService", "Warmed:Stopped", False)
    assert (serving.node.roles, serving.node.markers) == ({"web"}, {})


@pytest.mark.server
def test_the_playground_walk_through_works_as_written(tmp_path):
    clean = without_accounts(os.environ) | {"HOME": str(tmp_path)}
    with subprocess.Popen(
        [BIN / "node-labeler", "demo", "--keep"], stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            pasted = ""
            for line in demo.stdout:
                pasted += line if line.startswith(("unset ", "export ")) else ""
                if line.startswith("export PATH="):
                    break
            assert "AWS_ENDPOINT_URL=http://127.0.0.1" in pasted
            steps = script("docs/commands.md", "playground")
            steps += "aws eks describe-cluster --name sandbox --query '{cluster_tags: cluster.tags}'\n"
            done = subprocess.run(["sh"], input=pasted + steps, env=clean, capture_output=True, text=True)
        finally:
            demo.send_signal(signal.SIGTERM)
    told = " ".join(done.stdout.split())
    assert all(
        beat in told for beat in ["Enrolled web", "FAIL Tags are valid", "Ready web", "Unenrolled web"]
    ), told
    # The doctor finds both the walk-through's typo and the one that the playground starts with.
    assert all(beat in told for beat in ["NoShedule", "team:finance", '"cluster_tags": {}']), told
    assert ("Ready system" in told, "NeedsApproval" in told) == (False, False), told
    assert "Error" not in done.stderr
