"""What `unenroll` tells the operator, as text or as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

from node_labeler.own_keys import GATE
from node_labeler.settings import Settings
from node_labeler_cli.groups import calls
from node_labeler_cli.groups.advice import unenrolment_warnings
from node_labeler_cli.groups.edit import GroupEdit, Unenrolment
from node_labeler_cli.groups.shell import apply_command
from node_labeler_cli.options import Where
from node_labeler_cli.render.snippets.aws_cli import hook_removal
from node_labeler_cli.terminal import console, count, line, note, print_json, prose, warn


@dataclass(frozen=True)
class UnenrolmentReport:
    where: Where
    settings: Settings
    _: KW_ONLY
    as_json: bool
    several: bool
    """Whether each message names its group, and the JSON is a list of results."""

    def refuse(self, places_by_group: Mapping[str, Sequence[str]]) -> None:
        results: list[dict[str, object]] = []
        for name, places in places_by_group.items():
            note(
                f"Refused: {' and '.join(places)} still registers the gate, which would keep every pod off "
                f"new Nodes once nothing lifts it. First remove {GATE} from that user data, and make the "
                f"group {name} use the new version.",
                "red",
            )
            results.append({"group": name, "refused": places})
        if self.as_json:
            self._print_json(results)

    def caution(self, edits: Sequence[GroupEdit], *, installed: bool, has_brake: bool) -> None:
        if not installed:
            hook_name = self.settings.hook_name
            warn(
                f"No stack was found, so the hook is taken to be {hook_name}. If there is one, pass --stack."
            )
        for edit in edits:
            prefix = f"{edit.group.name}: " if self.several else ""
            for warning in unenrolment_warnings(edit, self.settings, has_brake=has_brake):
                warn(prefix + warning)
        if edits:
            which = "these groups" if self.several else "this group"
            note(f"If you set the gate with an admission policy, make its selector leave out {which}.")

    def show(self, result: Unenrolment) -> None:
        """Tell of one group at once, since the next may fail."""
        if self.as_json:
            return
        if not _removes_something(result):
            note(f"{result.edit.group.name} has nothing to remove.")
        elif result.applied:
            _show_what_was_done(result)
        else:
            _show_script(result, self.where)

    def finish(self, results: Sequence[Unenrolment]) -> None:
        if self.as_json:
            self._print_json([self._result_json(result) for result in results])
            return
        if not results:
            note(f"No group of {self.settings.cluster_name} has anything to remove.")
        only_printed = any(_removes_something(result) and not result.applied for result in results)
        if only_printed:
            note(
                "Nothing was changed. Run this again with --apply, or run these commands while no group is "
                "scaling out: deleting a hook abandons a launch that has just begun."
            )
        command = self._finishing_command(results)
        if command:
            # Without --apply, standard output is a script, and this command asks a question.
            out = console(stderr=only_printed)
            prose(
                out,
                "If the Nodes should now lose the labeler's labels and taints, run this command. "
                "It shows each loss and asks first:",
            )
            out.print(line(f"  {command}"))

    def _print_json(self, results: Sequence[Mapping[str, object]]) -> None:
        if self.several:
            print_json({"results": results})
        else:
            print_json(results[0])

    def _result_json(self, result: Unenrolment) -> dict[str, object]:
        return {
            "group": result.edit.group.name,
            "applied": result.applied,
            "release": result.released,
            "hook": result.hook.name if result.hook else None,
            "remove": result.edit.removed,
            "restore": result.edit.tags,
            "finish": self._finishing_command([result]),
        }

    def _finishing_command(self, results: Sequence[Unenrolment]) -> str | None:
        untagged = [result.edit.group.name for result in results if result.edit.removed]
        if not untagged:
            return None
        return apply_command(self.where, self.settings.cluster_name, *untagged)


def _removes_something(result: Unenrolment) -> bool:
    return bool(result.hook or result.edit.removed)


def _show_what_was_done(result: Unenrolment) -> None:
    out = console()
    edit = result.edit
    removed = list(edit.removed)
    if result.hook:
        removed.insert(0, "the hook")
    released = count(len(result.released), "instance")
    prose(
        out, f"Unenrolled {edit.group.name}: released {released}, and removed {', '.join(removed)}.", "green"
    )
    for key, value in edit.tags.items():
        prose(out, f"Put back {key}={value}.", "green")


def _show_script(result: Unenrolment, where: Where) -> None:
    if result.hook:
        print(hook_removal(result.edit.group, result.hook, where), end="")
    print(calls.script(calls.change_tags(result.edit), where), end="")
