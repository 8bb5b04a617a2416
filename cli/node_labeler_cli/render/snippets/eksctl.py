"""An enrolment as part of an eksctl config."""

from node_labeler_cli.groups import calls
from node_labeler_cli.groups.edit import GroupEdit
from node_labeler_cli.options import Where
from node_labeler_cli.render.quoting import commented, to_yaml
from node_labeler_cli.render.snippets.aws_cli import by_hand
from node_labeler_cli.session.groups import short_name


def snippet(edit: GroupEdit, where: Where, cluster: str, region: str) -> str:
    group = edit.group
    # eksctl puts these on a CloudFormation stack, whose tags cannot be empty.
    tags = {key: value for key, value in edit.tags.items() if value}
    section = "managedNodeGroups" if group.node_group else "nodeGroups"
    config = {
        "apiVersion": "eksctl.io/v1alpha5",
        "kind": "ClusterConfig",
        "metadata": {"name": cluster, "region": region},
        section: [{"name": short_name(group.tags) or group.name, "tags": tags}],
    }

    advice = commented("Merge this into your config. eksctl also copies these tags to each instance.")
    if tags != edit.tags:
        advice += commented(
            "CloudFormation refuses a tag with an empty value, so only the command below sets those."
        )
    if edit.hook:
        why = "eksctl has no field for a lifecycle hook, and tags only new instances. So also run:"
    else:
        why = "eksctl tags only new instances. So also run:"
    return advice + to_yaml(config) + by_hand(why, calls.whole_edit(edit), where)
