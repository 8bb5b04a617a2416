"""Tests that run real Terraform. Its providers take 1.4 GB, so only `make terraform` collects this file."""

import json
import re
import shutil

import pytest
from typer.testing import CliRunner

from doc_examples import script
from node_labeler_cli.assets import MANIFESTS, ROOT
from node_labeler_cli.main import app
from node_labeler_cli.sandbox.account import CLUSTER, HOOK, terraform_name
from node_labeler_cli.sandbox.stack import Deployment
from node_labeler_cli.sandbox.terraform import AccessEntries, Terraform, deployed_function

NODE_TEMPLATE = "k8s.io/cluster-autoscaler/node-template"
WRONG = {
    "cluster_name": "my cluster",
    "package_dir": "nowhere",
    "hook_name": "a hook",
    "kubeconfig_secret": "apiVersion: v1",
    "node_identity": "ip",
    "wait_seconds": 841,
    "max_removals": 1,
    "subnet_ids": ["sg-1"],
    "alarm_topic_arn": "pages",
    "architecture": "amd64",
    "permissions_boundary": "boundary",
    "log_retention_days": 2,
}


def command(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package") / "package"
    made = command("package", "--output", str(folder))
    assert made.exit_code == 0, made.output
    return folder


@pytest.fixture
def modules(tmp_path):
    """A copy of terraform/ alone, in which a stand-in takes the place of terraform-aws-modules/eks."""
    copy = shutil.copytree(
        ROOT / "terraform", tmp_path / "terraform", ignore=shutil.ignore_patterns(".terraform*")
    )
    shutil.copytree(ROOT / "tests/terraform/eks_stand_in", copy / "examples/eks/stand_in")
    example = copy / "examples/eks/main.tf"
    registry = r'source  = "terraform-aws-modules/eks/aws"\n  version = .*'
    text, count = re.subn(registry, 'source = "./stand_in"', example.read_text())
    assert count == 1
    example.write_text(text)
    return copy


def test_the_modules_the_examples_and_what_enroll_prints_are_formatted_and_valid(sandbox, modules):
    sandbox.group("web", hooked=False)
    sandbox.node_group("gpu", hooked=False)
    asked = ["--role", "app", "--taint", "dedicated=app:NoSchedule", "--format", "terraform"]
    printed = command("enroll", "web", "gpu", "--cluster", CLUSTER, *asked).stdout
    assert 'resource "aws_autoscaling_lifecycle_hook"' in printed
    # The example calls all three modules, so one run validates them and the printed text with it.
    (modules / "examples/off-eks/enrolled.tf").write_text(printed)

    Terraform(sandbox, ROOT).run("fmt", "-check", "-diff", "-recursive", "terraform", str(modules))
    examples = sorted(modules.glob("examples/*"))
    assert examples
    for example in examples:
        terraform = Terraform(sandbox, example)
        terraform.run("init")
        assert json.loads(terraform.run("validate", "-json"))["diagnostics"] == []


@pytest.fixture
def plan(sandbox, modules, tmp_path):
    """Plan these module calls. Gives the errors' text, and the addresses that would be made."""

    def run(calls, **rest):
        calls = {name: {"source": "./terraform", **call} for name, call in calls.items()}
        (tmp_path / "main.tf.json").write_text(json.dumps({"module": calls, **rest}))
        terraform = Terraform(sandbox, tmp_path)
        terraform.run("init")
        done = terraform.attempt("plan", "-json")
        lines = [json.loads(line) for line in done.stdout.splitlines()]
        errors = [line["diagnostic"] for line in lines if line["@level"] == "error"]
        assert done.returncode == bool(errors), done.stderr
        made = {line["change"]["resource"]["addr"] for line in lines if line["type"] == "planned_change"}
        return "".join(f"{each['summary']}: {each['detail']}\n" for each in errors), made

    return run


def test_each_wrong_variable_fails_the_plan_and_is_named(plan, tmp_path):
    for name in ("layer.zip", "launch.zip", "sweep.zip"):
        (tmp_path / name).touch()
    (tmp_path / "template.yaml").write_text("Outputs:\n  Version:\n    Value: 0.0.1\n")
    group = {
        "source": "./terraform/modules/group",
        "hook_name": HOOK,
        "groups": {
            "web": {"name": "web", "roles": ["unless:pool=a*", "@pool-nam"], "taints": ["dedicated=web"]}
        },
        "default_result": "abandon",
    }

    told, _ = plan({"wrong": WRONG, "old": {"cluster_name": "c", "package_dir": "."}, "group": group})

    names = (*WRONG, "taints", "a condition", "a reference", "default_result")
    assert [name for name in names if f"{name} must" not in told] == []
    assert "package_dir holds another release" in told


def test_a_variable_that_needs_another_fails_the_plan_and_names_both(plan):
    """Terraform checks these only once each variable is right by itself."""
    told, _ = plan({"lonely": {"cluster_name": "c", "kubeconfig_secret": "s", "subnet_ids": ["subnet-1"]}})
    assert "kubeconfig_secret needs vpc_id" in told
    assert "subnet_ids needs security_group_ids" in told
    assert "either package_dir or package_s3" in told


def test_the_options_that_the_example_leaves_off_can_be_planned_with_a_new_secret_and_subnet(plan):
    call = {
        "cluster_name": "a_" * 50,
        "package_s3": {"bucket": "code", "prefix": "v/"},
        "kubeconfig_secret": "${aws_secretsmanager_secret.new.arn}",
        "create_access_entry": False,
        "vpc_id": "vpc-1",
        "subnet_ids": ["${aws_subnet.new.id}"],
        "security_group_ids": ["sg-1"],
        "batch_launches": True,
        "max_removals": "unlimited",
        "alarm_topic_arn": "${aws_sns_topic.new.arn}",
        "permissions_boundary": "arn:aws:iam::123456789012:policy/boundary",
    }
    subnet = {"vpc_id": "vpc-1", "cidr_block": "10.0.0.0/24"}
    new = {
        "aws_secretsmanager_secret": {"new": {}},
        "aws_sns_topic": {"new": {}},
        "aws_subnet": {"new": subnet},
    }

    told, made = plan({"all": call}, resource=new)

    assert told == ""
    assert made >= {
        'module.all.aws_cloudwatch_event_target.launch["watch"]',
        "module.all.aws_lambda_event_source_mapping.launches[0]",
    }


def test_a_group_gets_its_tags_and_copies_of_only_what_every_instance_will_have(sandbox, modules, tmp_path):
    asked = {
        "plain": {"roles": ["ci", "worker=true"], "labels": {"team": "data"}, "taints": ["if:NoSchedule"]},
        "references": {
            "roles": ["@pool-name", "ci"],
            "labels": {"node-role.kubernetes.io/@pool": "", "pool": "@pool-name"},
            "taints": ["pool=@pool-name:NoSchedule"],
        },
        "conditions": {
            "roles": ["ci", "UNLESS:capacity-type=spot"],
            "labels": {"if:pool-name": "ci", "team": "data"},
            "taints": ["if:tag:example.com/owner=a@b", "dedicated=ci:NoSchedule"],
        },
        "mixed": {"roles": ["ci"], "taints": ["if:capacity-type=spot", "spot:NoSchedule"]},
    }
    groups = {name: sandbox.group(name, hooked=False) for name in asked}
    call = {
        "source": "./terraform/modules/group",
        "hook_name": HOOK,
        "groups": {name: {"name": name, **fields} for name, fields in asked.items()},
    }
    (tmp_path / "main.tf.json").write_text(json.dumps({"module": {"groups": call}}))
    terraform = Terraform(sandbox, tmp_path)
    terraform.run("init")

    terraform.run("apply", "-auto-approve")

    role = f"{NODE_TEMPLATE}/label/node-role.kubernetes.io"
    assert {name: group.tags for name, group in groups.items()} == {
        "plain": {
            "node-labeler:roles": "ci worker=true",
            "node-labeler:labels": "team=data",
            "node-labeler:taints": "if:NoSchedule",
            f"{role}/ci": "",
            f"{role}/worker": "true",
            f"{NODE_TEMPLATE}/label/team": "data",
            f"{NODE_TEMPLATE}/taint/if": ":NoSchedule",
        },
        "references": {
            "node-labeler:roles": "@pool-name ci",
            "node-labeler:labels": "node-role.kubernetes.io/@pool= pool=@pool-name",
            "node-labeler:taints": "pool=@pool-name:NoSchedule",
            f"{role}/ci": "",
        },
        "conditions": {
            "node-labeler:roles": "ci UNLESS:capacity-type=spot",
            "node-labeler:labels": "if:pool-name=ci team=data",
            "node-labeler:taints": "if:tag:example.com/owner=a@b dedicated=ci:NoSchedule",
        },
        "mixed": {
            "node-labeler:roles": "ci",
            "node-labeler:taints": "if:capacity-type=spot spot:NoSchedule",
            f"{role}/ci": "",
        },
    }

    terraform.run("destroy", "-auto-approve")

    assert [group.tags for group in groups.values()] == [{}] * len(groups)


def test_a_hook_is_replaced_with_its_group_and_not_by_an_upgrade_of_the_module(sandbox, modules, tmp_path):
    autoscaling, terraform = sandbox.aws.client("autoscaling"), Terraform(sandbox, tmp_path)
    for name in ("web-1", "web-2"):
        sandbox.group(name, hooked=False)

    def hooks(name):
        found = autoscaling.describe_lifecycle_hooks(AutoScalingGroupName=name)["LifecycleHooks"]
        return [each["LifecycleHookName"] for each in found]

    def use_group(name):
        # As with a name prefix, the new group's name is not known until the apply.
        group = {"terraform_data": {"group": {"input": name}}}
        web = {"name": "${terraform_data.group.output}", "hook": True}
        call = {"source": "./terraform/modules/group", "hook_name": HOOK, "groups": {"web": web}}
        (tmp_path / "main.tf.json").write_text(json.dumps({"resource": group, "module": {"groups": call}}))

    use_group("web-1")
    terraform.run("init")
    terraform.run("apply", "-auto-approve")
    use_group("web-2")
    terraform.run("apply", "-auto-approve")

    # moto describes every hook with a notification target, so each plan has one change in place.
    assert "0 to add, 1 to change, 0 to destroy" in terraform.run("plan")
    assert (hooks("web-1"), hooks("web-2")) == ([], [HOOK])

    # An earlier release's state has only the hook. Deleting that would abandon the instances that wait.
    state_file = tmp_path / "terraform.tfstate"
    state = json.loads(state_file.read_text())
    state["resources"] = [each for each in state["resources"] if each["name"] != "hooked_group"]
    state_file.write_text(json.dumps(state))
    assert "1 to add, 1 to change, 0 to destroy" in terraform.run("plan")


@pytest.fixture
def no_rbac(sandbox):
    sandbox.cluster.kubectl("delete", "-f", str(MANIFESTS / "rbac.yaml"))
    yield
    sandbox.apply_rbac()


@pytest.mark.usefixtures("no_rbac")
def test_the_eks_example_labels_nodes_and_is_destroyed_hooks_first(sandbox, modules, package, tmp_path):
    batch = sandbox.node_group(terraform_name("batch"), hooked=False).group
    web = sandbox.group(terraform_name("web"), hooked=False)
    before = batch.tags, web.tags
    access, lambdas = AccessEntries(sandbox), sandbox.aws.client("lambda")
    example = modules / "examples/eks"
    network = {"vpc_id": sandbox.aws.vpc_id, "subnet_ids": [sandbox.aws.subnet_id]}
    variables = {"cluster_name": CLUSTER, "package_dir": str(package), **network}
    (example / "terraform.tfvars.json").write_text(json.dumps(variables))
    terraform = Terraform(sandbox, example)
    terraform.run("init")

    applied = terraform.run("apply", "-auto-approve")

    assert re.search(
        r'lifecycle_hook" "this" {\n +\+ autoscaling_group_name += \(known after apply\)', applied
    )
    assert (batch.tags, web.tags) == before
    state = json.loads((example / "terraform.tfstate").read_text())
    (cluster_tags,) = (each["instances"][0] for each in state["resources"] if each["name"] == "cluster_tags")
    sandbox.tag_cluster(cluster_tags["attributes"]["input"]["value"])
    launch, sweep = (
        deployed_function(sandbox, f"{HOOK}-{each}", tmp_path / each) for each in ("launch", "sweep")
    )
    first, second = batch.launch(), web.launch()
    first.register(gated=True)
    second.register()
    assert (first.state, second.state) == ("Pending:Wait", "Pending:Wait")
    assert launch(first.event).reason == "Labeled"
    assert (first.node.roles, first.node.labels["team"]) == ({"batch"}, "data")
    assert (first.node.taints, first.state) == ({"dedicated=batch:NoSchedule"}, "InService")
    sweep()
    assert (second.node.roles, second.state) == ({"web"}, "InService")
    assert "dedicated=batch:NoSchedule" not in second.node.taints

    sandbox.stacks.terraform = Deployment({}, lambda: launch)
    doctor = command("doctor", "--cluster", CLUSTER, "--format", "json")
    checks = {each["check"]: each["status"] for each in json.loads(doctor.stdout)["checks"]}
    assert doctor.exit_code == 0, doctor.output
    passing = (
        "stack",
        "access-entry",
        "probe",
        "schedule",
        "launch-rule",
        "instance-rule",
        "hooks",
        "brake",
        "alarms",
    )
    assert {checks[each] for each in passing} == {"ok"}
    assert "-alarms-terraform has no subscriber" in doctor.stdout

    sandbox.aws.calls.clear()
    terraform.run("destroy", "-auto-approve")

    deletions = [call.action for call in sandbox.aws.calls if re.search("Delete|DELETE|Remove", call.action)]
    needed = "lambda:DELETE|events:RemoveTargets|eks:DeleteAccessEntry|iam:Delete"
    order = [
        each for each in deletions if each == "autoscaling:DeleteLifecycleHook" or re.match(needed, each)
    ]
    assert order[:2] == ["autoscaling:DeleteLifecycleHook"] * 2
    assert (lambdas.list_functions()["Functions"], access.entries) == ([], {})
    assert (terraform.run("show", "-json").count('"address"'), sandbox.cluster.allows("patch", "nodes")) == (
        0,
        False,
    )
    assert (first.state, first.node.roles) == ("InService", {"batch"})


@pytest.mark.usefixtures("no_rbac")
def test_the_readmes_recipe_labels_a_node_and_subscribes_someone(sandbox, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "terraform", tmp_path / "node-labeler/terraform")
    monkeypatch.chdir(tmp_path)
    _, build = script("terraform/README.md", "package").splitlines()
    assert command(*build.split()[1:]).exit_code == 0
    providers = f'provider "kubernetes" {{ config_path = "{sandbox.plane.kubeconfig}" }}\n'
    (tmp_path / "main.tf").write_text(providers + script("terraform/README.md", "module"))
    web = sandbox.group(f"{CLUSTER}-web", hooked=False, roles="web")
    AccessEntries(sandbox)
    terraform = Terraform(sandbox, tmp_path)
    terraform.run("init")

    terraform.run("apply", "-auto-approve")

    instance = web.launch()
    instance.register()
    assert instance.state == "Pending:Wait"
    deployed_function(sandbox, f"{HOOK}-launch", tmp_path / "launch")(instance.event)
    assert (instance.node.roles, instance.state) == ({"web"}, "InService")
    subscriptions = sandbox.aws.client("sns").list_subscriptions()["Subscriptions"]
    assert [each["Endpoint"] for each in subscriptions] == ["oncall@example.com"]
