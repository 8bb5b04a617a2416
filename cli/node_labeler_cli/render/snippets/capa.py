"""An enrolment as part of a machine pool of Cluster API's AWS provider."""

from node_labeler.model import Hook
from node_labeler_cli.groups import calls
from node_labeler_cli.groups.edit import GroupEdit
from node_labeler_cli.options import Where
from node_labeler_cli.render.quoting import commented, to_yaml
from node_labeler_cli.render.snippets.aws_cli import by_hand


def snippet(edit: GroupEdit, where: Where) -> str:
    if edit.group.node_group:
        return _managed_pool(edit, edit.group.node_group, where)
    return _self_managed_pool(edit)


def _managed_pool(edit: GroupEdit, node_group: str, where: Where) -> str:
    text = _advice("To keep them, put node-labeler: tags on the cluster instead.")
    text += _pool("AWSManagedMachinePool", node_group, {"additionalTags": dict(edit.tags)})
    if edit.hook:
        why = "The provider ignores a managed pool's lifecycle hooks. So also run:"
        text += by_hand(why, [calls.put_hook(edit.group.name, edit.hook)], where)
    return text


def _self_managed_pool(edit: GroupEdit) -> str:
    spec: dict[str, object] = {"additionalTags": dict(edit.tags)}
    if edit.hook:
        spec["lifecycleHooks"] = [_hook_fields(edit.hook)]
    advice = _advice("To keep them, first set spec.refreshPreferences.disable to true.")
    return advice + _pool("AWSMachinePool", edit.group.name, spec)


def _advice(way_round: str) -> str:
    return commented(
        "A change to a running pool's tags can make the provider replace every node in it.",
        way_round,
        "Merge this into the machine pool. The provider also copies these tags to each instance.",
    )


def _pool(kind: str, name_in_aws: str, spec: dict[str, object]) -> str:
    # In AWS, the provider may put the namespace and an underscore before the pool's name.
    _, _, name = name_in_aws.rpartition("_")
    return to_yaml(
        {
            "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2",
            "kind": kind,
            "metadata": {"name": name},
            "spec": spec,
        }
    )


def _hook_fields(hook: Hook) -> dict[str, object]:
    return {
        "name": hook.name,
        "lifecycleTransition": hook.transition,
        "heartbeatTimeout": f"{hook.timeout}s",
        "defaultResult": hook.default_result,
    }
