"""A Terraform module's resources under given variables, worked out with no Terraform.

It knows only the HCL that our modules use, and fails on anything else. Each expression is turned into Python.
"""

import hashlib
import json
import re
from functools import cache

import tree_sitter_hcl
from tree_sitter import Language, Parser

from node_labeler_cli.sandbox.account import ACCOUNT, REGION

DATA = {
    "aws_caller_identity": {"current": {"account_id": ACCOUNT}},
    "aws_partition": {"current": {"partition": "aws"}},
    "aws_region": {"current": {"region": REGION}},
}
FUNCTIONS = {
    "alltrue": all,
    "can": bool,
    "concat": lambda *lists: [item for each in lists for item in each],
    "contains": lambda items, item: item in items,
    "flatten": lambda lists: [item for each in lists for item in each],
    "join": str.join,
    "jsonencode": lambda value: value,
    "length": len,
    "lower": str.lower,
    "merge": lambda *maps: {key: value for each in maps for key, value in each.items()},
    "regex": re.search,
    "replace": lambda text, old, new: re.sub(
        old[1:-1] if re.fullmatch("/.+/", old) else re.escape(old), new, text
    ),
    "sha256": lambda text: hashlib.sha256(text.encode()).hexdigest(),
    "startswith": str.startswith,
    "substr": lambda text, start, length: text[start : start + length],
    "toset": sorted,
    "trimprefix": str.removeprefix,
    "trimsuffix": str.removesuffix,
}
WORDS = {"&&": "and", "||": "or", "!": "not", "true": "True", "false": "False", "null": "None"}
META = {"count", "for_each", "depends_on", "lifecycle"}


class Block(dict):
    """Its keys are the provider's, where those of a plain dict are the user's."""


class Lazy:
    def __init__(self, look_up):
        self._look_up = look_up

    def __getitem__(self, key):
        return self._look_up(key)


class Module:
    """`refer(address, attribute)` gives what a reference to another resource resolves to."""

    def __init__(self, folder, refer=None, **variables):
        blocks = _blocks_in(folder)
        self._refer = refer
        self._variables = {labels[0]: body for kind, labels, body in blocks if kind == "variable"}
        self._locals = {k: v for kind, _, body in blocks if kind == "locals" for k, v in body[0].items()}
        self._resources = {".".join(labels): body for kind, labels, body in blocks if kind == "resource"}
        self._outputs = {labels[0]: body for kind, labels, body in blocks if kind == "output"}
        self._scope = {
            **{name.partition(".")[0]: self._of_type(name.partition(".")[0]) for name in self._resources},
            **{f"_{name}": function for name, function in FUNCTIONS.items()},
            "local": Lazy(lambda name: self._value(self._locals[name])),
            "data": DATA,
            "_pairs": lambda items: items.items() if isinstance(items, dict) else enumerate(items),
        }
        self.defaults = {
            name: self._value(attributes.get("default", "None"))
            for name, (attributes, _) in self._variables.items()
        }
        assert variables.keys() <= self.defaults.keys()
        self._scope["var"] = self.defaults | variables

    @property
    def resources(self):
        return {
            address: self._block(body, each={"key": key, "value": value})
            for name, body in self._resources.items()
            for key, (address, value) in self._instances(name).items()
        }

    @property
    def outputs(self):
        return {name: self._value(attributes["value"]) for name, (attributes, _) in self._outputs.items()}

    def conditions(self, variable):
        """The variable's validations, as Python."""
        return [attributes["condition"] for _, _, (attributes, _) in self._variables[variable][1]]

    def accepts(self, variable):
        return all(map(self._value, self.conditions(variable)))

    def _value(self, source, **names):
        return eval(source, self._scope | names)

    def _instances(self, name):
        attributes, _ = self._resources[name]
        if "count" in attributes:
            keyed = dict.fromkeys(range(self._value(attributes["count"])))
        elif "for_each" in attributes:
            keyed = _keyed(self._value(attributes["for_each"]))
        else:
            return {None: (name, None)}
        return {key: (f"{name}[{key}]", value) for key, value in keyed.items()}

    def _of_type(self, kind):
        def reference(label):
            found = {
                key: Lazy(lambda attribute, address=address: self._refer(address, attribute))
                for key, (address, _) in self._instances(f"{kind}.{label}").items()
            }
            counted = "count" in self._resources[f"{kind}.{label}"][0]
            return list(found.values()) if counted else found.get(None, found)

        return Lazy(reference)

    def _block(self, body, **names):
        attributes, blocks = body
        block = Block(
            {key: self._value(each, **names) for key, each in attributes.items() if key not in META}
        )
        for kind, labels, inner in blocks:
            if kind == "dynamic":
                ((_, _, content),) = inner[1]
                for key, value in _keyed(self._value(inner[0]["for_each"], **names)).items():
                    item = {labels[0]: {"key": key, "value": value}}
                    block.setdefault(labels[0], []).append(self._block(content, **names, **item))
            elif kind not in META:
                block.setdefault(kind, []).append(self._block(inner, **names))
        return block


def _keyed(items):
    return items if isinstance(items, dict) else {item: item for item in items}


@cache
def _blocks_in(folder):
    text = b"\n".join(path.read_bytes() for path in sorted(folder.glob("*.tf")))
    root = Parser(Language(tree_sitter_hcl.language())).parse(text).root_node
    assert not root.has_error
    return _body(root)[1]


def _parts(node, kind):
    return [child for child in node.children if child.type == kind]


def _body(parent):
    """A block's attributes, and each inner block's kind, labels and body."""
    attributes, blocks = {}, []
    for body in _parts(parent, "body"):
        for each in _parts(body, "attribute"):
            attributes[each.children[0].text.decode()] = _python(*_parts(each, "expression"))
        for each in _parts(body, "block"):
            labels = [json.loads(label.text) for label in _parts(each, "string_lit")]
            blocks.append((each.children[0].text.decode(), labels, _body(each)))
    return attributes, blocks


def _python(node):
    text = node.text.decode()
    inner = [_python(child) for child in _parts(node, "expression")]
    match node.type:
        case "string_lit" | "quoted_template":
            return _string(node)
        case "get_attr":
            return f"[{text.removeprefix('.')!r}]"
        case "conditional":
            return f"({inner[1]} if {inner[0]} else {inner[2]})"
        case "function_call":
            return f"_{text.partition('(')[0]}({' '.join(map(_python, _parts(node, 'function_arguments')))})"
        case "object":
            pairs = (_parts(each, "expression") for each in _parts(node, "object_elem"))
            items = (f"{key.text.decode().strip(chr(34))!r}: {_python(value)}" for key, value in pairs)
            return f"{{{', '.join(items)}}}"
        case "for_tuple_expr" | "for_object_expr":
            (intro,) = _parts(node, "for_intro")
            *_, key, value = "_", *(name.text.decode() for name in _parts(intro, "identifier"))
            (source,) = _parts(intro, "expression")
            condition = " ".join(map(_python, _parts(node, "for_cond")))
            loop = f"{': '.join(inner)} for {key}, {value} in _pairs({_python(source)}) {condition}"
            return f"[{loop}]" if node.type == "for_tuple_expr" else f"{{{loop}}}"
    if not node.children:
        return "" if node.type == "comment" else WORDS.get(text, text)
    return " ".join(map(_python, node.children))


def _string(node):
    pieces, start = [], 1
    for each in _parts(node, "template_interpolation"):
        pieces += [_literal(node.text[start : each.start_byte - node.start_byte])]
        pieces += [f"str({_python(*_parts(each, 'expression'))})"]
        start = each.end_byte - node.start_byte
    return f"({' + '.join([*pieces, _literal(node.text[start:-1])])})"


def _literal(text):
    return repr(json.loads(b'"' + text + b'"'))
