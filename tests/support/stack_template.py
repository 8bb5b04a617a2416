"""The template as CloudFormation would see it under given parameters."""

import json
import re
from functools import cache

from boto3 import Session
from cfnlint.decode import cfn_yaml
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator

from node_labeler_cli.assets import TEMPLATE
from node_labeler_cli.sandbox.account import ACCOUNT, CLUSTER, REGION

NO_VALUE = object()
PSEUDO = {
    "AWS::AccountId": ACCOUNT,
    "AWS::NoValue": NO_VALUE,
    "AWS::Partition": "aws",
    "AWS::Region": REGION,
    "AWS::StackName": f"node-labeler-{CLUSTER}",
}


@cache
def _text():
    return json.dumps(cfn_yaml.load(str(TEMPLATE)))


def source():
    return json.loads(_text())


class Stack:
    """A reference resolves to `<Name>` or `<Name.Attribute>`, and fails if the resource is switched off."""

    def __init__(self, **parameters):
        template = source()
        defaults = {name: spec.get("Default") for name, spec in template["Parameters"].items()}
        assert parameters.keys() <= defaults.keys()
        self.parameters = {**defaults, "ClusterName": CLUSTER, **parameters}
        self._template = translated()
        self._live = {
            name: resource
            for name, resource in self._template["Resources"].items()
            if "Condition" not in resource or self._condition(resource["Condition"])
        }
        self.resources = {
            name: self._resolve(each.get("Properties", {})) for name, each in self._live.items()
        }
        self.outputs = {
            name: self._resolve(each["Value"]) for name, each in self._template["Outputs"].items()
        }

    def of_type(self, kind):
        return {name: each for name, each in self.resources.items() if self._live[name]["Type"] == kind}

    @property
    def broken_rules(self):
        return [
            name
            for name, rule in self._template["Rules"].items()
            if self._resolve(rule["RuleCondition"])
            and not all(self._resolve(a["Assert"]) for a in rule["Assertions"])
        ]

    def actions(self, policy_name):
        (policy,) = (each for each in self.resources["Role"]["Policies"] if each["PolicyName"] == policy_name)
        listed = [statement["Action"] for statement in policy["PolicyDocument"]["Statement"]]
        return {action for each in listed for action in ([each] if isinstance(each, str) else each)}

    def _condition(self, name):
        return self._resolve(self._template["Conditions"][name])

    def _reference(self, name):
        if name in PSEUDO or name in self.parameters:
            return (PSEUDO | self.parameters)[name]
        assert name.partition(".")[0] in self._live, f"{name} does not exist under these parameters"
        return f"<{name}>"

    def _resolve(self, node):
        if isinstance(node, list):
            return [value for value in map(self._resolve, node) if value is not NO_VALUE]
        if not isinstance(node, dict):
            return node
        if list(node) == ["Fn::If"]:
            condition, yes, no = node["Fn::If"]
            return self._resolve(yes if self._condition(condition) else no)
        resolved = {
            key: value for key, each in node.items() if (value := self._resolve(each)) is not NO_VALUE
        }
        functions = {
            "Ref": self._reference,
            "Condition": self._condition,
            "Fn::GetAtt": lambda path: self._reference(".".join(path)),
            "Fn::Sub": lambda text: re.sub(r"\$\{([^}]+)}", lambda m: str(self._reference(m[1])), text),
            "Fn::Equals": lambda pair: pair[0] == pair[1],
            "Fn::Not": lambda one: not one[0],
            "Fn::And": all,
            "Fn::Split": lambda pair: pair[1].split(pair[0]),
            "Fn::Select": lambda pair: pair[1][pair[0]],
        }
        if len(node) == 1 and (name := next(iter(node))) in functions:
            return functions[name](resolved[name])
        assert not any(key.startswith("Fn::") for key in node), f"no rule for {node}"
        return resolved


@cache
def translated():
    """SAM's transform leaves references to parameters as they are, so once is enough."""
    template = source()
    for resource in template["Resources"].values():
        for key in {"CodeUri", "ContentUri"} & resource.get("Properties", {}).keys():
            resource["Properties"][key] = "s3://bucket/key"  # As `sam deploy` leaves it.
    session = Session("dummy", "dummy", region_name=REGION)
    return Translator({}, Parser(), boto_session=session).translate(template, {"ClusterName": CLUSTER})
