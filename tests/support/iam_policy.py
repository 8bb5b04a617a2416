"""The shipped policies, judged by IAM's documented rules. An element that is not known here is an error."""

import json
from fnmatch import fnmatchcase

from node_labeler_cli.assets import POLICIES


def like(text, patterns):
    """IAM's wildcards are * and ?, and they are case-sensitive."""
    return any(fnmatchcase(text, each) for each in ([patterns] if isinstance(patterns, str) else patterns))


_OPERATORS = {
    "ArnNotLike": lambda arn, patterns: not like(arn, patterns),
    "ForAnyValue:StringLike": lambda keys, patterns: any(like(key, patterns) for key in keys),
    "ForAnyValue:StringEqualsIgnoreCase": lambda keys, listed: any(
        key.lower() == each.lower() for key in keys for each in listed
    ),
    "StringEquals": lambda value, wanted: value == wanted,
    "Null": lambda value, absent: (not value) == json.loads(absent),
}


class Policy:
    def __init__(self, name):
        self.text = (POLICIES / f"{name}.json").read_text()
        self.statements = json.loads(self.text)["Statement"]
        assert all(
            each.keys() <= {"Sid", "Effect", "Action", "Resource", "Condition"} for each in self.statements
        )

    @property
    def actions(self):
        return {action for each in self.statements for action in each["Action"]}

    def effects(self, action, resource, context=None):
        """Return the effect of each statement that applies to the request."""
        return {
            each["Effect"]
            for each in self.statements
            if like(action, each["Action"])
            and like(resource, each["Resource"])
            and all(
                _OPERATORS[operator](context[key], values)
                for operator, tests in each.get("Condition", {}).items()
                for key, values in tests.items()
            )
        }
