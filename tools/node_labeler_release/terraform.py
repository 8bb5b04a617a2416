"""The variables and outputs of Terraform modules."""

from collections.abc import Iterator
from pathlib import Path

import tree_sitter_hcl
from tree_sitter import Language, Node, Parser

from node_labeler_release.record import DEFAULT, REQUIRED, Interface


def read_modules(root: Path) -> Interface:
    """Read the module in `terraform/` and its submodules. Examples are copied, not called."""
    interface: Interface = {}
    for path in [*root.glob("terraform/*.tf"), *root.glob("terraform/modules/*/*.tf")]:
        module = path.parent.relative_to(root).as_posix()
        variables = interface.setdefault(f"variables {module}", {})
        outputs = interface.setdefault(f"outputs {module}", {})
        for block in _inside(Parser(Language(tree_sitter_hcl.language())).parse(path.read_bytes()).root_node):
            kind, name = (_text(each).strip('"') for each in block.named_children[:2])
            if kind == "variable":
                variables[name] = _default(block)
            elif kind == "output":
                outputs[name] = ""
    return interface


def _default(variable: Node) -> str:
    values = {_text(each.named_children[0]): each.named_children[-1] for each in _inside(variable)}
    return DEFAULT + " ".join(_text(values["default"]).split()) if "default" in values else REQUIRED


def _inside(node: Node) -> Iterator[Node]:
    """Yield the blocks and attributes of a file or a block."""
    for body in (each for each in node.named_children if each.type == "body"):
        yield from (each for each in body.named_children if each.type != "comment")


def _text(node: Node) -> str:
    return (node.text or b"").decode()
