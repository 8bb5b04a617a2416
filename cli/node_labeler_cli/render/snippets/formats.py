"""Give each enrolment in the format that was chosen for it. A new format is one file, and one case here."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from node_labeler_cli.groups import calls
from node_labeler_cli.groups.edit import GroupEdit
from node_labeler_cli.groups.hook_choice import ABANDON_RISK
from node_labeler_cli.options import Snippet, Where
from node_labeler_cli.render.quoting import commented
from node_labeler_cli.render.snippets import capa, cloudformation, eksctl, terraform

_NOT_YAML = {Snippet.AWS_CLI, Snippet.TERRAFORM}


def render(edit: GroupEdit, kind: Snippet, where: Where, cluster: str, region: str) -> str:
    return _snippet(edit, kind, where, cluster, region, terraform.resource_name(edit))


def render_all(
    edits: Sequence[GroupEdit], kinds: Sequence[Snippet], where: Where, cluster: str, region: str
) -> str:
    """Give each group's snippet in its own format, as one text."""
    text = ""
    resource_names: set[str] = set()
    for edit, kind in zip(edits, kinds, strict=True):
        # Names that differ only in punctuation would give two Terraform resources one name.
        resource_name = terraform.resource_name(edit)
        while resource_name in resource_names:
            resource_name += "_2"
        resource_names.add(resource_name)

        if text:
            text += "\n" if kind in _NOT_YAML else "---\n"
        text += commented(f"The group {edit.group.name}:")
        text += _snippet(edit, kind, where, cluster, region, resource_name)
    return text


def all_as_json(edits: Sequence[GroupEdit], skipped: Mapping[str, str]) -> dict[str, object]:
    return {
        "results": [_as_json(edit) for edit in edits],
        "skipped": [{"group": name, "reason": reason} for name, reason in skipped.items()],
    }


def _snippet(
    edit: GroupEdit, kind: Snippet, where: Where, cluster: str, region: str, resource_name: str
) -> str:
    match kind:
        case Snippet.JSON:
            return json.dumps(_as_json(edit), indent=2) + "\n"
        case Snippet.AWS_CLI:
            return _risk(edit) + calls.script(calls.whole_edit(edit), where)
        case Snippet.TERRAFORM:
            config = terraform.snippet(edit, resource_name)
        case Snippet.CLOUDFORMATION:
            config = cloudformation.snippet(edit, where)
        case Snippet.EKSCTL:
            config = eksctl.snippet(edit, where, cluster, region)
        case Snippet.CAPA:
            config = capa.snippet(edit, where)
    removals = [f"Remove the tag {key}." for key in edit.removed]
    return _risk(edit) + commented(*removals) + config


def _risk(edit: GroupEdit) -> str:
    if edit.hook and edit.hook.default_result == "ABANDON":
        return commented("This hook terminates each new instance that is not labelled in time.", ABANDON_RISK)
    return ""


def _as_json(edit: GroupEdit) -> dict[str, object]:
    return {
        "group": edit.group.name,
        "tags": edit.tags,
        "remove": edit.removed,
        "hook": asdict(edit.hook) if edit.hook else None,
        "warnings": edit.warnings,
    }
