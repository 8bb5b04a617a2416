"""What users see of the commands, the stack and the Terraform modules, as one line for each thing.

Required inputs share one line, so that a new one changes that line instead of passing as an addition.
"""

import json
import re

import tree_sitter_hcl
from tree_sitter import Language, Parser
from typer.main import get_command

import stack_template
from node_labeler_cli.assets import ROOT
from node_labeler_cli.main import app

GOLDEN_FILE = ROOT / "tests/compat/interface.txt"


def golden_lines(kind):
    """The lines of the golden file that start with this word."""
    return [line for line in GOLDEN_FILE.read_text().splitlines() if line.startswith(f"{kind} ")]


def command_lines():
    program = get_command(app)
    lines = _command("node-labeler", program)
    for name, command in program.commands.items():
        lines += _command(f"node-labeler {name}", command)
    return sorted(lines)


def stack_lines():
    template = stack_template.source()
    lines, required = [], []
    for name, parameter in template["Parameters"].items():
        if "Default" in parameter:
            lines.append(f"stack parameter {name} = {json.dumps(parameter['Default'])}")
        else:
            required.append(name)
        for value in parameter.get("AllowedValues", ()):
            lines.append(f"stack parameter {name} takes {value}")
    lines.append(_requires("stack", required))

    for name, resource in stack_template.translated()["Resources"].items():
        # SAM gives each version of a layer a new id on purpose.
        if resource["Type"] != "AWS::Lambda::LayerVersion":
            lines.append(f"stack resource {name} is {resource['Type']}")
    for name in template["Outputs"]:
        lines.append(f"stack output {name}")
    return sorted(lines)


def terraform_lines():
    """The examples are left out, since users copy them and do not call them."""
    lines = []
    for folder in [ROOT / "terraform", *ROOT.glob("terraform/modules/*/")]:
        lines += _module(f"module {folder.relative_to(ROOT).as_posix()}", folder)
    return sorted(lines)


def _requires(subject, names):
    return f"{subject} requires {', '.join(sorted(names)) or 'nothing'}"


def _command(name, command):
    subject = f"command {name}"
    lines, required = [], []
    for flag in command.context_settings.get("help_option_names", ()):
        lines.append(f"{subject} {flag}")

    position = 0
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            # Nobody types an argument's name, so only its position is kept.
            position += 1
            spellings, value = [f"ARGUMENT{position}"], ""
            if parameter.nargs == -1:
                spellings.append(f"ARGUMENT{position}...")
        else:
            spellings = parameter.opts + parameter.secondary_opts
            value = "" if parameter.is_flag else " VALUE"
        if parameter.required:
            required.append(spellings[0])
        for spelling in spellings:
            lines.append(f"{subject} {spelling}{value}")
            for choice in parameter.type_descriptor.choices or ():
                lines.append(f"{subject} {spelling} {getattr(choice, 'value', choice)}")
    return [*lines, _requires(subject, required)]


def _module(subject, folder):
    source = b"\n".join(path.read_bytes() for path in folder.glob("*.tf"))
    root = Parser(Language(tree_sitter_hcl.language())).parse(source).root_node
    lines, required = [], []
    for block in _children(root, "block"):
        kind, name = (_text(each).strip('"') for each in block.named_children[:2])
        if kind == "output":
            lines.append(f"{subject} output {name}")
        if kind != "variable":
            continue
        attributes = _attributes(block)
        if "default" in attributes:
            lines.append(f"{subject} variable {name} = {attributes['default']}")
        else:
            required.append(name)
        for field, default in re.findall(r"(\w+) = optional\(\S+, (\S+)\)", attributes.get("type", "")):
            lines.append(f"{subject} variable {name}.{field} = {default}")
    return [*lines, _requires(subject, required)]


def _attributes(block):
    attributes = {}
    for attribute in _children(block, "attribute"):
        name, value = attribute.named_children[0], attribute.named_children[-1]
        attributes[_text(name)] = _text(value)
    return attributes


def _children(parent, kind):
    """The blocks or the attributes of a file or a block."""
    for body in parent.named_children:
        if body.type == "body":
            yield from (child for child in body.named_children if child.type == kind)


def _text(node):
    return " ".join(node.text.decode().split())
