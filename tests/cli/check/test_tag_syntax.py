"""References, conditions, annotations and waiting, as `check` reads them."""

import pytest

from node_labeler_cli.assets import ROOT
from node_labeler_cli.check.findings import check_content
from platform_pages import Page

SPELLINGS = [
    "tags:\n  node-labeler:%s: '%s'\n",
    'locals {\n  tags = { "node-labeler:%s" = "%s" }\n}\n',
    "aws eks tag-resource --tags 'node-labeler:%s=%s'\n",
    "aws secretsmanager tag-resource --tags 'Key=node-labeler:%s,Value=%s'\n",
]


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(
    ("key", "value", "problem"),
    [
        ("roles", "@pool", None),
        ("labels:cost", "team=@tag:Team zone=@zone", None),
        ("taints:spot", "if:capacity-type=spot spot:PreferNoSchedule", None),
        ("roles:runners", "if:host-prefix=board- gha-runner", None),
        ("annotations", "karpenter.sh/do-not-disrupt=true", None),
        ("wait", "ready", None),
        ("roles", "@pool-name unless:pool=burst", None),
        ("taints", "if:pool-name=gpu gpu:NoSchedule", None),
        ("approve", "web until:2020-01-05", None),
        ("approve", "web until:2027-13-05", "until:YYYY-MM-DD"),
        ("roles", "unless:pool web", "write unless:FACT=VALUE"),
        ("taints", "if:pool=gpu gpu:NoShedule", "NoShedule"),
        ("taints", "unless:pool=gpu gpu:NoShedule", "NoShedule"),
        ("roles", "@poool", "is not a fact"),
        ("roles", "if:capacity-type=cheap a", "is not a capacity type"),
        ("annotations", "owner", "has no '='"),
        ("wait", "soon", "use ready"),
    ],
)
def test_only_a_wrong_tag_is_a_finding(spelling, key, value, problem):
    checked = check_content((spelling % (key, value)).encode())
    assert checked.unchecked == []
    assert [problem in each.fix for each in checked.findings] == ([True] if problem else [])


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "docs" / "platforms").iterdir()))
def test_the_platform_pages_raise_no_alarm(name):
    blocks = [block for marker in ("commands", "config", "kubeconfig") for block in Page(name).blocks(marker)]
    assert blocks
    assert [each.fix for block in blocks for each in check_content(block.encode()).findings] == []
