"""Follow the references in a plan's `configuration`, which say where a value that is not known comes from.

A plan leaves out locals and dynamic blocks, so a reference that passes through one leads nowhere.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

_INDEX = r'\[(?:"(?:[^"\\]|\\.)*"|\d+)\]'
_MODULE = re.compile(rf"module\.(?P<name>[\w-]+)(?P<index>{_INDEX})?")
_OUTPUT = re.compile(rf"{_MODULE.pattern}\.(?P<output>[\w-]+)")
_VARIABLE = re.compile(r"var\.(?P<name>[\w-]+)")
_RESOURCE = re.compile(rf"(?P<block>aws_\w+\.[\w-]+)(?P<index>{_INDEX})?")
_LAST_INDEX = re.compile(rf"{_INDEX}\Z")
_OWN_KEY = {"each.key", "count.index"}
_MOST_HOPS = 20

_Path = tuple[tuple[str, str], ...]
"""The name and the index of each module call on the way to one instance of a module."""


class References:
    def __init__(self, configuration: Mapping[str, Any], addresses: Iterable[str]) -> None:
        self._root = configuration.get("root_module", {})
        self._addresses = set(addresses)
        self._instances: dict[str, list[str]] = defaultdict(list)
        for address in self._addresses:
            self._instances[without_index(address)].append(address)
        self._blocks: dict[int, dict[str, Any]] = {}

    def behind(self, raw_change: Mapping[str, Any], arguments: Sequence[str]) -> frozenset[str]:
        """Return the addresses of the resources that these arguments of a resource refer to."""
        path = tuple(_MODULE.findall(raw_change.get("module_address", "")))
        block = self._block(path, f"{raw_change['type']}.{raw_change.get('name')}")
        expressions = [block.get("expressions", {}).get(name) for name in arguments]
        index = _LAST_INDEX.search(raw_change["address"])
        return frozenset(self._follow(path, expressions, index[0] if index else "", _MOST_HOPS))

    def _follow(self, path: _Path, expression: Any, own_index: str, hops: int) -> Iterator[str]:
        if not hops:
            return
        references = set(_references_in(expression))
        same_index = own_index if references & _OWN_KEY else ""
        for reference in _most_exact(references):
            if path and (variable := _VARIABLE.match(reference)):
                name, index = path[-1]
                given = self._call(path[:-1], name).get("expressions", {}).get(variable["name"])
                yield from self._follow(path[:-1], given, index, hops - 1)
            elif output := _OUTPUT.match(reference):
                inner = (*path, (output["name"], output["index"] or ""))
                given = self._module(inner).get("outputs", {}).get(output["output"])
                yield from self._follow(inner, given, "", hops - 1)
            elif resource := _RESOURCE.match(reference):
                block = "".join(f"module.{name}{index}." for name, index in path) + resource["block"]
                exact = block + (resource["index"] or same_index)
                if exact in self._addresses:
                    yield exact
                else:
                    # Two are enough to show that the reference does not single one out.
                    yield from self._instances.get(block, [])[:2]

    def _module(self, path: _Path) -> Any:
        if not path:
            return self._root
        name, _ = path[-1]
        return self._call(path[:-1], name).get("module", {})

    def _call(self, path: _Path, name: str) -> Any:
        return self._module(path).get("module_calls", {}).get(name, {})

    def _block(self, path: _Path, address: str) -> Any:
        resources = self._module(path).get("resources")
        if not resources:
            return {}
        if id(resources) not in self._blocks:
            self._blocks[id(resources)] = {each["address"]: each for each in resources}
        return self._blocks[id(resources)].get(address, {})


def without_index(address: str) -> str:
    """Return the address of the block that makes this instance of a resource."""
    return _LAST_INDEX.sub("", address)


def _references_in(expression: Any) -> Iterator[str]:
    if isinstance(expression, list):
        for inner in expression:
            yield from _references_in(inner)
    elif isinstance(expression, dict) and "constant_value" not in expression:
        yield from expression.get("references", [])
        yield from _references_in([inner for key, inner in expression.items() if key != "references"])


def _most_exact(references: set[str]) -> Iterator[str]:
    """With `a.b[0].id`, Terraform also lists `a.b[0]` and `a.b`."""
    for reference in references:
        if not any(other.startswith((f"{reference}.", f"{reference}[")) for other in references):
            yield reference
