"""template.yaml is the reference, and the Terraform module must say the same. No Terraform runs here."""

import json
import re

import pytest
import yaml

from node_labeler_cli.assets import MANIFESTS, ROOT
from node_labeler_cli.sandbox.account import CLUSTER
from node_labeler_cli.session import terraform
from stack_template import Stack, source
from terraform_module import Block, Module

FOLDER = ROOT / "terraform"
PARAMETERS = source()["Parameters"]

OWN_VARIABLES = {"package_dir", "package_s3", "tags", "launch_memory_size", "sweep_memory_size"}
LISTS = {"AllowProtected", "SubnetIds", "SecurityGroupIds"}

LOGICAL_IDS = {
    "aws_cloudwatch_dashboard.this": "Dashboard",
    "aws_cloudwatch_event_rule.launch[launch]": "LaunchRule",
    "aws_cloudwatch_event_rule.launch[watch]": "InstanceRule",
    "aws_cloudwatch_event_rule.sweep": "SweepFunctionEachMinute",
    "aws_cloudwatch_log_group.this": "Logs",
    "aws_cloudwatch_metric_alarm.errors": "ErrorsAlarm",
    "aws_eks_access_entry.this[0]": "AccessEntry",
    "aws_iam_role.this": "Role",
    "aws_lambda_event_source_mapping.launches[0]": "LaunchBatches",
    "aws_lambda_function.this[launch]": "LaunchFunction",
    "aws_lambda_function.this[sweep]": "SweepFunction",
    "aws_lambda_function_event_invoke_config.sweep": "SweepFunctionEventInvokeConfig",
    "aws_lambda_layer_version.this": "LabelerLayer",
    "aws_lambda_permission.launch[launch]": "LaunchRulePermission",
    "aws_lambda_permission.launch[watch]": "InstanceRulePermission",
    "aws_lambda_permission.sweep": "SweepFunctionEachMinutePermission",
    "aws_sns_topic.alarms": "AlarmTopic",
    "aws_sns_topic_policy.alarms": "AlarmTopicPolicy",
    "aws_sqs_queue.dead_letters": "DeadLetters",
    "aws_sqs_queue.launches[0]": "LaunchQueue",
    "aws_sqs_queue_policy.dead_letters": "QueuePolicy",
    "aws_sqs_queue_policy.launches[0]": "LaunchQueuePolicy",
}
PROPERTIES = {
    "assume_role_policy": "AssumeRolePolicyDocument",
    "message_retention_seconds": "MessageRetentionPeriod",
    "metric_query": "Metrics",
    "ok_actions": "OKActions",
    "policy": "PolicyDocument",
    "queue_url": "Queues",
    "visibility_timeout_seconds": "VisibilityTimeout",
}
"""Every other property's name is the argument's, in CamelCase."""
UNCOMPARED = {
    *("Name", "NamePrefix", "AlarmName", "DashboardName", "LayerName", "TargetId", "Tags"),
    *("Code", "Content", "Filename", "SourceCodeHash", "S3Bucket", "S3Key"),
}
"""Each tool names resources and uploads code in its own way."""
AWS_DEFAULTS = [
    ("LogFormat", "Text"),
    ("Qualifier", "$LATEST"),
    ("ReturnData", True),
    ("DestinationConfig", {}),
]

EVERYTHING = {
    "ClusterName": "my_cluster",
    "HookName": "our/hook",
    "NodeIdentity": "address",
    "TrustInstanceTags": "false",
    "BatchLaunches": "true",
    "WaitSeconds": 7,
    "AllowProtected": "master,etcd",
    "DryRun": "true",
    "MaxRemovals": "unlimited",
    "SubnetIds": "subnet-1,subnet-2",
    "SecurityGroupIds": "sg-1,sg-2",
    "AlarmTopicArn": "arn:aws:sns:us-east-1:123456789012:pages",
    "Architecture": "arm64",
    "PermissionsBoundary": "arn:aws:iam::123456789012:policy/boundary",
    "LogRetentionDays": 7,
}
SCENES = {
    "defaults": {},
    "everything": EVERYTHING,
    "not watching": {"ClusterName": "a_b", "WatchInstances": "false", "ReadClusterTags": "false"},
    "empty brake": {"MaxRemovals": ""},
    "batching": {"BatchLaunches": "true", "WatchInstances": "false", "CreateAccessEntry": "false"},
    "secret name": {"KubeconfigSecret": "kubeconfig", "VpcId": "vpc-1"},
    "secret arn": {"KubeconfigSecret": "arn:aws:x:y", "VpcId": "vpc-1", "ReadClusterTags": "false"},
}


def snake(name):
    return re.sub("(?<=.)(?=[A-Z])", "_", name).lower()


def camel(name):
    return name.title().replace("_", "")


def as_variable(parameter, value):
    if parameter in LISTS:
        return value.split(",") if value else []
    return {"true": True, "false": False}.get(value, value)


def logical_id(address):
    alarm = re.fullmatch(r"aws_cloudwatch_metric_alarm\.this\[(\w+)]", address)
    return alarm[1] if alarm else LOGICAL_IDS[address]


def refer(address, attribute):
    name = logical_id(address)
    if attribute == "arn" and name not in {"LabelerLayer", "AlarmTopic"}:
        return "<Logs.Arn without :*>" if name == "Logs" else f"<{name}.Arn>"
    queue = address.startswith("aws_sqs_queue.")
    return f"<{name}.QueueName>" if queue and attribute == "name" else f"<{name}>"


def module(**parameters):
    variables = {snake(k): as_variable(k, v) for k, v in {"ClusterName": CLUSTER, **parameters}.items()}
    return Module(FOLDER, refer, package_s3={"bucket": "code", "prefix": ""}, **variables)


def plain(value):
    """Leave out what says nothing, and the differences of type that both tools forgive."""
    if isinstance(value, Block):
        value = {PROPERTIES.get(key, camel(key)): each for key, each in value.items()}
    if isinstance(value, dict):
        return {k: plain(v) for k, v in value.items() if v is not None and (k, v) not in AWS_DEFAULTS}
    if isinstance(value, list):
        return plain(value[0]) if len(value) == 1 else [plain(each) for each in value]
    text = value if isinstance(value, str) else json.dumps(value)
    return re.sub(r"<LabelerLayer\w+>", "<LabelerLayer>", text.replace(" without :*>:*", ">"))


def comparable(properties):
    return {key: value for key, value in plain(properties).items() if key not in UNCOMPARED}


def of_module(resources):
    found = {}
    for address, block in resources.items():
        if address.startswith("aws_iam_role_policy."):
            name = f"policy {block['name']} of {block.pop('role')}"
        elif address.startswith("aws_cloudwatch_event_target."):
            name = f"target of {block.pop('rule')}"
        else:
            name = logical_id(address)
        if address.startswith("aws_lambda_function."):
            del block["function_name"]
        if address.startswith("aws_sns_topic_policy."):
            block["topics"] = block.pop("arn")
        for query in block.get("metric_query", []):
            for metric in query.pop("metric", []):
                query["metric_stat"] = Block(
                    period=metric.pop("period"), stat=metric.pop("stat"), metric=metric
                )
        assert name not in found
        found[name] = comparable(block)
    return found


def of_stack(resources):
    found = {}
    for name, properties in resources.items():
        for policy in properties.pop("Policies", []):
            label = policy.pop("PolicyName")
            found[f"policy {label} of <{name}>"] = comparable(policy)
        for target in properties.pop("Targets", []):
            del target["Id"]
            assert f"target of <{name}>" not in found
            found[f"target of <{name}>"] = comparable(target)
        queries = [
            each["MetricStat"]["Metric"] for each in properties.get("Metrics", []) if "MetricStat" in each
        ]
        for metric in (properties, *queries):
            if "Dimensions" in metric:
                metric["Dimensions"] = {each["Name"]: each["Value"] for each in metric["Dimensions"]}
        if "DashboardBody" in properties:
            properties["DashboardBody"] = json.loads(properties["DashboardBody"])
        found["LabelerLayer" if name.startswith("LabelerLayer") else name] = comparable(properties)
    return found


@pytest.mark.parametrize("scene", SCENES)
def test_the_module_makes_the_templates_resources_and_outputs(scene):
    ours, stack = module(**SCENES[scene]), Stack(**SCENES[scene])
    made, wanted = of_module(ours.resources), of_stack(stack.resources)
    if "AlarmTopicArn" in SCENES[scene]:
        # The module's own topic is always made, so that the given one need not be known at the plan.
        del made["AlarmTopic"], made["AlarmTopicPolicy"]
    assert made.keys() == wanted.keys()
    for name in wanted:
        assert made[name] == wanted[name], name
    assert {camel(name): value for name, value in ours.outputs.items()} == stack.outputs


@pytest.mark.parametrize("function", ["launch", "sweep"])
def test_the_errors_alarm_names_a_variable_that_raises_the_memory(function):
    resources = module(**{camel(f"{function}_memory_size"): 3000}).resources
    assert f"{function}_memory_size" in resources["aws_cloudwatch_metric_alarm.errors"]["alarm_description"]
    assert resources[f"aws_lambda_function.this[{function}]"]["memory_size"] == 3000


def test_the_scenes_change_every_parameter():
    assert {name for scene in SCENES.values() for name in scene} == PARAMETERS.keys()


def test_each_parameter_is_a_variable_with_the_same_default():
    defaults = {name: spec.get("Default") for name, spec in PARAMETERS.items()}
    assert {name: value for name, value in module().defaults.items() if name not in OWN_VARIABLES} == {
        snake(name): as_variable(name, value) for name, value in defaults.items()
    }


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_variable_takes_the_values_that_its_parameter_takes(name):
    spec, variable = PARAMETERS[name], snake(name)
    conditions = " ".join(module().conditions(variable))
    if spec.get("AllowedValues") == ["true", "false"]:
        assert (type(module().defaults[variable]), conditions) == (bool, "")
    elif "AllowedValues" in spec:
        (listed,) = re.findall(r"^_contains\((\[.*?]) ,", conditions)
        assert eval(listed) == spec["AllowedValues"]
    elif "AllowedPattern" in spec:
        (pattern,) = re.findall(r"_regex\(\('\^\((.*?)\)\$'\)", conditions)
        if longest := re.search(r"_length\(.*?\) <= (\d+)", conditions):
            pattern = f"{pattern.removesuffix('*')}{{0,{longest[1]}}}"
        assert pattern == spec["AllowedPattern"]
    elif "MaxValue" in spec:
        least, most = spec["MinValue"], spec["MaxValue"]
        taken = [module(**{name: each}).accepts(variable) for each in (least - 1, least, most, most + 1)]
        assert taken == [False, True, True, False]
    else:
        assert conditions == ""


@pytest.mark.parametrize("value", ["1", "5", "999999999", "-1", "Unlimited"])
def test_the_module_refuses_any_other_limit_on_removals(value):
    assert not module(MaxRemovals=value).accepts("max_removals")


@pytest.mark.parametrize("given", range(16))
def test_variables_need_each_other_as_the_templates_rules_say(given):
    values = {"KubeconfigSecret": "s", "VpcId": "vpc-1", "SubnetIds": "subnet-1", "SecurityGroupIds": "sg-1"}
    parameters = {name: value for bit, (name, value) in enumerate(values.items()) if given >> bit & 1}
    ours = module(**parameters)
    assert all(ours.accepts(snake(name)) for name in PARAMETERS) == (not Stack(**parameters).broken_rules)


@pytest.mark.parametrize("cluster", ["my_cluster", "a" * 44, "a" * 45, "a_" * 50])
def test_the_commands_can_find_and_read_an_installation_whatever_its_name(cluster):
    given = {"ClusterName": cluster, "WatchInstances": "false", "CreateAccessEntry": "false"}
    ours = module(**given)
    function = ours.resources["aws_lambda_function.this[launch]"]
    reply = {"Configuration": plain(function), "Tags": plain(function["tags"])}

    assert function["function_name"] == terraform.launch_function_name(cluster)
    whole = module(ClusterName=cluster, BatchLaunches="true").resources
    for address, block in whole.items():
        if re.match(r"aws_cloudwatch_event_rule\.|aws_lambda_function\.|aws_sqs_queue\.launches", address):
            name = block.get("name") or block["function_name"]
            assert name == terraform.name_of(logical_id(address), cluster)
    assert terraform.parameters_of(reply).items() >= (given | {"BatchLaunches": "false"}).items()
    assert terraform.outputs_of(reply)["Version"] == ours.outputs["version"]
    rules = [each for address, each in ours.resources.items() if "_event_rule." in address]
    assert max(len(function["function_name"]), *(len(rule["name"]) for rule in rules)) <= 64


def test_the_rbac_module_is_the_manifest():
    def manifest(address, block):
        spelled = plain(block)
        names = {"Rule": "Rules", "Subject": "Subjects"}
        kind = camel(address.removeprefix("kubernetes_").removesuffix("_v1.this"))
        return lowered({"Kind": kind, **{names.get(key, key): value for key, value in spelled.items()}})

    def lowered(value):
        return (
            {k[0].lower() + k[1:]: lowered(v) for k, v in value.items()} if isinstance(value, dict) else value
        )

    documents = list(yaml.safe_load_all((MANIFESTS / "rbac.yaml").read_text()))
    assert {each.pop("apiVersion") for each in documents} == {"rbac.authorization.k8s.io/v1"}
    made = [manifest(*each) for each in Module(FOLDER / "modules/rbac").resources.items()]
    assert made == plain(documents)
