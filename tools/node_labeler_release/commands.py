"""The commands of a Typer program, with their flags and arguments."""

from pkgutil import resolve_name
from typing import Any

from typer.main import get_command

from node_labeler_release.record import REQUIRED, Interface, Names


def read_script(name: str, entry_point: str) -> Interface:
    return _read(name, get_command(resolve_name(entry_point)))


def _read(path: str, command: Any) -> Interface:
    names: Names = dict.fromkeys(command.context_settings.get("help_option_names", ()), "")
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        if each in arguments:
            # An argument's name is never typed, so only its position is kept.
            spellings = [f"argument-{arguments.index(each) + 1}"]
        else:
            spellings = [flag + ("" if each.is_flag else "=") for flag in each.opts + each.secondary_opts]
        names |= dict.fromkeys(spellings, REQUIRED if each.required else "")
        choices = [getattr(choice, "value", choice) for choice in each.type_descriptor.choices or ()]
        names |= {f"{flag.rstrip('=')}={choice}": "" for flag in spellings for choice in choices}
    interface = {f"command {path}": names}
    for name, inner in getattr(command, "commands", {}).items():
        interface |= _read(f"{path} {name}", inner)
    return interface
