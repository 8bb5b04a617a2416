import json

import pytest

from node_labeler_cli.check.findings import check_content
from spellings import ROLE

RIGHT = {"tags": {"node-labeler:taints": "gpu:NoSchedule"}}
MISTAKES = [
    {"tags": {"node-labeler:taints": "gpu:NoShedule"}},
    {"user_data": f"kubelet --node-labels={ROLE}gpu"},
    {"labels": {f"{ROLE}gpu": ""}},
]


def plan(before, after, indent=2):
    def state(values):
        sensitive = {"tags": {"node-labeler:taints": True}}
        resource = {"type": "aws_instance", "values": values, "sensitive_values": sensitive}
        return {"root_module": {"resources": [resource]}}

    document = {
        "format_version": "1.2",
        "variables": {"planned_values": {"value": "a namesake"}},
        "planned_values": state(after),
        "resource_drift": [{"change": {"before": before, "after": before}}],
        "resource_changes": [{"change": {"before": before, "after": after}}],
        "prior_state": {"values": state(before)},
    }
    return json.dumps(document, indent=indent)


def results(text, encoding="utf-8"):
    checked = check_content(text.encode(encoding))
    return [f"line {each.line}:" for each in checked.findings] + checked.unchecked


@pytest.mark.parametrize(("indent", "encoding"), [(None, "utf-8"), (2, "utf-16")])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_plan_that_corrects_a_mistake_passes(mistake, indent, encoding):
    assert results(plan(mistake, RIGHT, indent), encoding) == []


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_planned_mistake_is_reported_once_at_its_line(mistake):
    text = plan(RIGHT, mistake)
    line = next(number for number, row in enumerate(text.splitlines(), 1) if "gpu" in row)
    (result,) = results(text)
    assert result.startswith(f"line {line}:")


@pytest.mark.parametrize("spoil", [lambda text: text[:-1], lambda text: text.replace("format_version", "v")])
def test_what_is_not_a_whole_plan_is_read_in_full(spoil):
    assert results(spoil(plan(MISTAKES[1], RIGHT)))


def test_a_finding_quotes_nothing_else_from_a_plan():
    findings = [
        each for mistake in MISTAKES for each in check_content(plan(RIGHT, mistake, None).encode()).findings
    ]
    assert findings
    assert [each.source for each in findings] == [each.label for each in findings]
