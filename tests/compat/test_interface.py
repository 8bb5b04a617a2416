"""Everything in interface.txt is still offered. Additions need no line until the next release."""

import pytest

from json_fields import json_lines
from public_interface import command_lines, golden_lines, stack_lines, terraform_lines


def assert_still_offered(kind, offered):
    promised = golden_lines(kind)
    assert promised
    lost = [line for line in promised if line not in offered]
    assert not lost, "These lines of tests/compat/interface.txt are no longer true:\n" + "\n".join(lost)


@pytest.mark.parametrize(
    ("kind", "read"), [("command", command_lines), ("stack", stack_lines), ("module", terraform_lines)]
)
def test_every_released_name_and_default_is_still_offered(kind, read):
    assert_still_offered(kind, read())


def test_every_released_json_field_is_still_given(sandbox):
    assert_still_offered("json", json_lines(sandbox))
