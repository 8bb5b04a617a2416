"""A plan's `configuration` says which resource a value that is not known yet comes from."""

import pytest

from handwritten_plans import change, refers
from node_labeler_cli.preview.terraform.references import References

GROUP, TEMPLATE = "aws_autoscaling_group.this", "aws_launch_template.this"
TEMPLATES = [f'{TEMPLATE}["a"]', f'{TEMPLATE}["b"]']


def behind(address, root, addresses):
    return References({"root_module": root}, addresses).behind(change(address, None, {}), ["launch_template"])


@pytest.mark.parametrize(
    ("references", "expected"),
    [
        ([TEMPLATE, "each.key"], TEMPLATES[:1]),
        ([f'{TEMPLATE}["b"].id', f'{TEMPLATE}["b"]', TEMPLATE], TEMPLATES[1:]),
        ([TEMPLATE, "each.value.template", "each.value"], TEMPLATES),
        (["local.template_id"], []),
    ],
)
def test_a_reference_singles_out_one_instance_only_by_its_key(references, expected):
    root = {"resources": [refers(GROUP, "launch_template", *references)]}
    assert behind(f'{GROUP}["a"]', root, TEMPLATES) == set(expected)


def test_a_reference_is_followed_out_of_one_module_and_into_another():
    pool = {
        "expressions": {"template": {"references": ["module.image.id", "module.image"]}},
        "module": {"resources": [refers(GROUP, "launch_template", "var.template")]},
    }
    image = {"module": {"outputs": {"id": {"expression": {"references": [f"{TEMPLATE}.id", TEMPLATE]}}}}}
    root = {"module_calls": {"pool": pool, "image": image}}
    wanted = f"module.image.{TEMPLATE}"
    assert behind(f"module.pool.{GROUP}", root, [TEMPLATE, wanted]) == {wanted}
