"""Have real Terraform write the plans in terraform_plans/ again, or only the rounds with these names.

PYTHONPATH=tests/support .venv/bin/python tests/cli/preview/record_plans.py [NAME...]
"""

import io
import json
import re
import sys
import tempfile
import zipfile
from pathlib import Path

import estate
from estate import ANY_INSTANCE, PASSWORD, PLANS, Checkout, Estate, add, group_tag, groups, known_after_apply
from node_labeler_cli.sandbox import Sandbox
from node_labeler_cli.sandbox.account import CLUSTER, FUNCTION_ROLE, HOOK
from node_labeler_cli.sandbox.terraform import Terraform

ROLES = "node-labeler:roles"


def with_every_kind(world):
    """Add the kinds of resource that `make terraform` does not need."""
    configuration, aws = world.configuration(), world.sandbox.aws
    trust = {"Version": "2012-10-17", "Statement": []}
    aws.client("iam").create_role(RoleName="node-labeler", AssumeRolePolicyDocument=json.dumps(trust))
    with zipfile.ZipFile(code := io.BytesIO(), "w") as archive:
        archive.writestr("app.py", "")
    variables = {"CLUSTER_NAME": CLUSTER, "MAX_REMOVALS": "0", "TOKEN": PASSWORD}
    aws.client("s3").create_bucket(Bucket="code")
    aws.client("s3").put_object(Bucket="code", Key="sweep.zip", Body=code.getvalue())
    function = {"role": FUNCTION_ROLE, "runtime": "python3.13", "handler": "app.handler"}
    function |= {"s3_bucket": "code", "s3_key": "sweep.zip", "environment": {"variables": variables}}
    add(configuration, "aws_lambda_function", "sweep", function_name=f"{HOOK}-sweep", **function)
    add(configuration, "aws_secretsmanager_secret", "kubeconfig", name="kubeconfig")
    add(configuration, "aws_ec2_tag", "lone", resource_id=world.lone.id, key=ROLES, value="lone")
    add(configuration, "aws_autoscaling_group_tag", "old", autoscaling_group_name="web", tag=_old_tag())
    add(
        configuration,
        "aws_eks_node_group",
        "system",
        cluster_name=CLUSTER,
        node_group_name="system",
        node_role_arn=FUNCTION_ROLE,
        subnet_ids=[aws.subnet_id],
        scaling_config={"desired_size": 1, "min_size": 1, "max_size": 1},
        tags={ROLES: "system"},
        lifecycle={"ignore_changes": ["node_role_arn", "scaling_config", "remote_access"]},
    )
    tag = {"autoscaling_group_name": world.system.group.name, "tag": group_tag(f"{ROLES}:dns", "dns")}
    add(configuration, "aws_autoscaling_group_tag", "system", **tag)
    configuration["import"].append({"to": "aws_eks_node_group.system", "id": f"{CLUSTER}:system"})
    return configuration


def _old_tag():
    return group_tag("node-labeler:labels:tier", "tier=front")


def resource(configuration, address):
    kind, name = address.split(".")
    return configuration["resource"][kind][name]


def errored(c):
    failing = {"precondition": {"condition": '${aws_eks_cluster.this.name == ""}', "error_message": "No."}}
    add(c, "terraform_data", "check", lifecycle=failing)


def race(c):
    c["resource"]["aws_autoscaling_group_tag"]["new"] = c["resource"]["aws_autoscaling_group_tag"].pop("old")


def moved(c):
    race(c)
    c["moved"] = [{"from": "aws_autoscaling_group_tag.old", "to": "aws_autoscaling_group_tag.new"}]


def forget(c):
    del c["resource"]["aws_ec2_tag"]
    c["removed"] = [{"from": "aws_ec2_tag.lone", "lifecycle": {"destroy": False}}]


def settings(c):
    resource(c, "aws_lambda_function.sweep")["environment"]["variables"]["MAX_REMOVALS"] = ""


def unknown_tags_all(c):
    resource(c, "aws_eks_cluster.this")["tags"]["Build"] = known_after_apply(c)


def unknown_tags_all_elsewhere(c):
    add(c, "aws_instance", "new", ami="ami-1", instance_type="t3.nano", tags={"Build": known_after_apply(c)})


def unknown_values(c):
    later = known_after_apply(c)
    resource(c, "aws_autoscaling_group.batch")["tag"] = [group_tag(ROLES, later), group_tag("Build", later)]
    resource(c, "aws_autoscaling_group_tag.old")["tag"]["value"] = later


def new_group(c):
    groups(c)["new"] = {"name": known_after_apply(c), "roles": ["new"]}


def new_typos(c):
    groups(c)["wrong"] = {"name": known_after_apply(c), "tags": {"node-labeler:taints": "new:NoShedule"}}
    tags = {"resource_type": "instance", "tags": {"node-labeler:role": "new"}}
    add(c, "aws_launch_template", "new", name="new", user_data=PASSWORD, tag_specifications=[tags])


def delete_group(c):
    del c["resource"]["aws_autoscaling_group"]


def replace_tagged_group(c):
    """The name of the replacement is not known, so Terraform replaces the tags that are on it too."""
    resource(c, "aws_eks_node_group.system")["instance_types"] = ["m7g.large"]
    name = "${aws_eks_node_group.system.resources[0].autoscaling_groups[0].name}"
    resource(c, "aws_autoscaling_group_tag.system")["autoscaling_group_name"] = name


def empty_group(c):
    groups(c)["spare"] |= {"roles": ["reports"], "taints": ["reports:NoSchedule"]}


def delete_hook(c):
    groups(c)["web"]["hook"] = False


def other_sources(c):
    resource(c, "aws_eks_node_group.system")["tags"][ROLES] = "system addons"
    resource(c, "aws_ec2_tag.lone")["value"] = "lone bastion"
    resource(c, "aws_secretsmanager_secret.kubeconfig")["tags"] = {"node-labeler:labels:site": "site=lab"}


def importing(world):
    """The configuration leaves out the instance's tag, so the import deletes it."""

    def import_instance(c):
        rest = {"ignore_changes": ["ami", "user_data", "source_dest_check"]}
        add(c, "aws_instance", "lone", ami="ami-1", instance_type="m5.xlarge", lifecycle=rest)
        c["import"] = [{"to": "aws_instance.lone", "id": world.lone.id}]

    return import_instance


def elsewhere(c):
    wrong = group_tag(ROLES, "not/a/role")
    add(c, "aws_autoscaling_group_tag", "far", region="eu-west-1", autoscaling_group_name="web", tag=wrong)
    theirs = resource(c, "aws_eks_node_group.system") | {"cluster_name": "other", "tags": {ROLES: "a/b/c"}}
    add(c, "aws_eks_node_group", "theirs", **theirs)
    add(c, "aws_secretsmanager_secret", "database", name="database", tags={"Password": PASSWORD})


def rename_approved(c):
    estate.rename_role(c)
    estate.approve("until:2999-01-01 web")(c)


def rounds(world):
    """A plan is slow, so each round plans several edits. A pattern names each one's addresses."""
    batch, web_tags = r"group\.batch", '"web node-labeler'
    return [
        {
            rename_approved: web_tags,
            unknown_values: rf"{batch}|tag\.old",
            unknown_tags_all: "eks_cluster",
            unknown_tags_all_elsewhere: r"instance\.new",
            new_group: r'\["new[ "]',
            new_typos: r'\["wrong[ "]|launch_template',
            replace_tagged_group: r"\.system",
            empty_group: r'\["spare ',
            delete_hook: r'\["web"',
            settings: "lambda",
            importing(world): r"instance\.lone",
        },
        {
            estate.add_role: web_tags,
            estate.delete_cluster_tag: "eks_cluster",
            delete_group: batch,
            race: r"tag\.(old|new)",
            elsewhere: r"\.(far|theirs|database)",
            other_sources: r"group\.system|ec2_tag|kubeconfig",
        },
        {estate.rename_role: web_tags, estate.typo: batch, moved: r"tag\.new", forget: "ec2_tag"},
        {estate.replace_group: batch, estate.change_default_tags: "eks_|secret|lambda"},
        {errored: "check"},
    ]


def cut(plan, addresses):
    """Keep these addresses' changes, and none of the parts that repeat the whole configuration."""
    kept = [each for each in plan.get("resource_changes", []) if re.search(addresses, each["address"])]
    bulk = {"prior_state", "configuration", "resource_drift", "relevant_attributes", "checks", "timestamp"}
    rest = {key: value for key, value in plan.items() if key not in bulk}
    return rest | {"planned_values": {"root_module": {}}, "resource_changes": kept}


def by_opentofu(sandbox, folder):
    tag = {"autoscaling_group_name": "web", "tag": group_tag(ROLES, "web edge")}
    configuration = {
        "terraform": {"required_providers": {"aws": {"source": "registry.terraform.io/hashicorp/aws"}}},
        "resource": {"aws_autoscaling_group_tag": {"roles": tag}},
    }
    folder.mkdir()
    (folder / "main.tf.json").write_text(json.dumps(configuration))
    tofu = Terraform(sandbox, folder, "tofu")
    tofu.run("init")
    tofu.run("plan", "-out=tfplan")
    return tofu.run("show", "-json", "tfplan")


def save(world, name, plan, addresses):
    sandbox, text = world.sandbox, json.dumps(cut(json.loads(plan), addresses), separators=(",", ":"))
    text = text.replace(world.lone.id, ANY_INSTANCE).replace(sandbox.plane.url, "https://cluster")
    text = text.replace(sandbox.aws.eks.certificate_authority["data"], "")
    (PLANS / f"{name}.json").write_text(text + "\n")
    print(name, flush=True)


def main(names):
    with Sandbox() as sandbox, tempfile.TemporaryDirectory() as folder:
        world = Estate(sandbox)
        if not names or "opentofu" in names:
            save(world, "opentofu", by_opentofu(sandbox, Path(folder, "tofu")), "")
        checkout = Checkout(sandbox, Path(folder), with_every_kind(world))
        for edits in rounds(world):
            if not names or any(edit.__name__ in names for edit in edits):
                plan = checkout.plan(*edits)
                for edit, addresses in edits.items():
                    save(world, edit.__name__, plan, addresses)


if __name__ == "__main__":
    main(sys.argv[1:])
