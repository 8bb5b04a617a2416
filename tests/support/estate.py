"""A small cluster, the Terraform configuration that manages its tags, and pull requests against it."""

import json
import shutil
from copy import deepcopy

from node_labeler.model import ROLE_PREFIX
from node_labeler_cli.assets import ROOT
from node_labeler_cli.sandbox.account import CLUSTER, FUNCTION_ROLE, HOOK, REGION
from node_labeler_cli.sandbox.cluster import NOT_READY
from node_labeler_cli.sandbox.terraform import Terraform

PLANS = ROOT / "tests/cli/preview/terraform_plans"
ANY_INSTANCE = "i-0123456789abcdef0"
"""Recorded plans have this in place of the lone instance's id, which differs from run to run."""
PASSWORD = "correct-horse-battery-staple"
TAINT = "dedicated=web:NoSchedule"
CLUSTER_TAGS = {"node-labeler:labels": "team=@tag:Team", "node-labeler:roles:all": "worker"}
DEFAULT_TAGS = {"Team": "shop"}
UNKNOWN = "${terraform_data.later.output}"


class Estate:
    """What is in the account once `configuration` has been applied, with every Node labelled."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        sandbox.deploy()
        sandbox.tag_cluster(CLUSTER_TAGS | DEFAULT_TAGS)
        self.web = sandbox.group("web", roles="web", taints=TAINT)
        self.spare = sandbox.group("spare", roles="spare")
        self.batch = sandbox.group("batch", roles="batch", hooked=False)
        self.system = sandbox.node_group("system", DEFAULT_TAGS, roles="system", hooked=False)
        self.lone = sandbox.instance({"node-labeler:roles": "lone", **DEFAULT_TAGS}, address="10.0.4.11")
        self.webs = [self.web.launch(address=f"10.0.1.{host}") for host in (11, 12)]
        self.batches = [self.batch.launch(address="10.0.2.11")]
        self.instances = [*self.webs, *self.batches, self.system.launch(address="10.0.3.11"), self.lone]
        for instance in self.instances:
            sandbox.cluster.taint(instance.register().name, remove=NOT_READY)
        self.sweep()

    def sweep(self):
        return self.sandbox.function("sweep")()

    def run_checkout(self):
        """Run a Deployment that needs the role web."""
        needs = {
            "nodeSelector": {ROLE_PREFIX + "web": ""},
            "tolerations": [{"key": "dedicated", "value": "web"}],
        }
        self.sandbox.cluster.place_deployment("checkout", [each.node_name for each in self.webs], **needs)

    def recorded(self, name):
        return (PLANS / f"{name}.json").read_text().replace(ANY_INSTANCE, self.lone.id)

    def configuration(self):
        """Terraform imports what the sandbox made. Only names and tags are its to change."""

        subnets = [self.sandbox.aws.subnet_id]
        enrolled = {
            "web": {"name": "web", "roles": ["web"], "taints": [TAINT]},
            "spare": {"name": "spare", "roles": ["spare"]},
        }
        module = {"source": "./group", "hook_name": HOOK, "autoscaler_tags": False, "groups": enrolled}
        cluster = imported_cluster(subnets, CLUSTER_TAGS)
        batch = {
            "name": "batch",
            "min_size": 0,
            "max_size": 10_000,
            "force_delete": True,
            "wait_for_capacity_timeout": "0",
            "vpc_zone_identifier": subnets,
            "launch_template": {"name": self.batch.template_name, "version": "$Latest"},
            "tag": [group_tag("node-labeler:roles", "batch")],
        }
        return {
            "provider": {"aws": {"region": REGION, "default_tags": {"tags": dict(DEFAULT_TAGS)}}},
            "module": {"groups": module},
            "resource": {"aws_eks_cluster": {"this": cluster}, "aws_autoscaling_group": {"batch": batch}},
            "import": [
                {"to": "aws_eks_cluster.this", "id": CLUSTER},
                {"to": "aws_autoscaling_group.batch", "id": "batch"},
            ],
        }


def imported_cluster(subnets, tags):
    """Only the tags of the sandbox's cluster are Terraform's to change."""
    rest = ["vpc_config", "bootstrap_self_managed_addons", "encryption_config", "kubernetes_network_config"]
    return {
        "name": CLUSTER,
        "role_arn": FUNCTION_ROLE,
        "vpc_config": {"subnet_ids": subnets},
        "tags": dict(tags),
        "lifecycle": {"ignore_changes": rest},
    }


def group_tag(key, value):
    return {"key": key, "value": value, "propagate_at_launch": False}


class Checkout:
    """A folder in which real Terraform has applied this configuration."""

    def __init__(self, sandbox, folder, configuration):
        self.folder, self.terraform = folder, Terraform(sandbox, folder)
        shutil.copytree(ROOT / "terraform/modules/group", folder / "group")
        self._write(configuration)
        self.terraform.run("init")
        self.terraform.run("apply", "-auto-approve")
        self.merged = {key: value for key, value in configuration.items() if key != "import"}

    def plan(self, *edits):
        """Plan these edits of what has been merged, and give the plan's JSON, even if it fails."""
        self._proposed = deepcopy(self.merged)
        for edit in edits:
            edit(self._proposed)
        self._write(self._proposed)
        (self.folder / "tfplan").unlink(missing_ok=True)
        done = self.terraform.attempt("plan", "-out=tfplan")
        assert (self.folder / "tfplan").exists(), done.stderr
        return self.terraform.run("show", "-json", "tfplan")

    def apply(self):
        self.terraform.run("apply", "tfplan")
        self.merged = self._proposed

    def names(self, kind):
        """Give the name in AWS of each resource of this type, by its label."""
        state = json.loads((self.folder / "terraform.tfstate").read_text())
        resources = [each for each in state["resources"] if each["type"] == kind]
        return {each["name"]: each["instances"][0]["attributes"]["name"] for each in resources}

    def _write(self, configuration):
        (self.folder / "main.tf.json").write_text(json.dumps(configuration))


def groups(configuration):
    return configuration["module"]["groups"]["groups"]


def add(configuration, kind, name, /, **arguments):
    configuration["resource"].setdefault(kind, {})[name] = arguments


def known_after_apply(configuration):
    add(configuration, "terraform_data", "later", input="later")
    return UNKNOWN


def add_role(configuration):
    groups(configuration)["web"]["roles"].append("edge")


def rename_role(configuration):
    groups(configuration)["web"]["roles"][0] = "frontend"


def rename_role_again(configuration):
    groups(configuration)["web"]["roles"][0] = "storefront"


def approve_on_cluster(value):
    return lambda configuration: _cluster(configuration)["tags"].update({"node-labeler:approve": value})


def approve(value):
    return lambda configuration: groups(configuration)["web"].update(tags={"node-labeler:approve": value})


def delete_cluster_tag(configuration):
    del _cluster(configuration)["tags"]["node-labeler:roles:all"]


def typo(configuration):
    _batch(configuration)["tag"].append(group_tag("node-labeler:taints", "batch:NoShedule"))


def fix_typo(configuration):
    _batch(configuration)["tag"][-1]["value"] = "batch:NoSchedule"


def change_default_tags(configuration):
    configuration["provider"]["aws"]["default_tags"]["tags"] |= {"Team": "retail", "Password": PASSWORD}


def replace_group(configuration):
    _batch(configuration).update(name="batch-2", tag=[group_tag("node-labeler:roles", "jobs")])


def _batch(configuration):
    return configuration["resource"]["aws_autoscaling_group"]["batch"]


def _cluster(configuration):
    return configuration["resource"]["aws_eks_cluster"]["this"]
