import pytest

from node_labeler_cli.errors import CannotRun
from node_labeler_cli.groups.preview import preview_losses
from node_labeler_cli.options import Where
from node_labeler_cli.preview.edits import TagEdit


def test_a_preview_counts_only_what_the_edited_groups_lose(sandbox, gpu, sweep):
    other = sandbox.group("web", roles="web")
    for instance in [*gpu.launch_many(2), other.launch()]:
        instance.register()
    sweep()
    other.tag(roles="shop")
    where = Where("sandbox", None, None, None)

    assert not preview_losses(where, {"gpu": TagEdit({"node-labeler:roles": "gpu batch"}, ())})
    (lost,) = preview_losses(where, {"gpu": TagEdit({}, ["node-labeler:taints"])}).keys
    assert (lost.kind, lost.key, lost.nodes) == ("taint", "dedicated", 2)
    with pytest.raises(CannotRun, match="no EKS cluster"):
        preview_losses(Where("other", None, None, None), {})
