"""The public names of Python packages.

They are imported rather than only parsed, so that re-exports, inheritance and the constructors
of dataclasses count just as they do for a caller.
"""

import ast
import inspect
import textwrap
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from enum import Enum
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from node_labeler_release.record import Interface, Names

_PROTOCOLS = {
    f"__{name}__" for name in ("call", "contains", "enter", "exit", "getitem", "iter", "len", "next")
}


def read_declared(packages: Collection[str]) -> Interface:
    """Read the names that these packages declare in `__all__`, and the members of those that are classes."""
    reader, interface = _Reader(packages), Interface()
    for module in map(import_module, packages):
        if names := getattr(module, "__all__", ()):
            interface |= reader.module(module, names)
    return interface


def read_released(packages: Collection[str], released: Interface) -> Interface:
    """Import each released module by the path that it had, and read what is left of its released names."""
    reader, interface = _Reader(packages), Interface()
    for section, names in released.items():
        kind, _, path = section.partition(" ")
        if kind == "module" and path.partition(".")[0] in packages:
            with suppress(ModuleNotFoundError):
                interface |= reader.module(import_module(path), names)
    return interface


def _public(name: str) -> bool:
    return not name.startswith("_") or name in _PROTOCOLS


def _defined(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif not isinstance(node, ast.comprehension):
            yield from _defined(ast.iter_child_nodes(node))


@cache
def _attributes(cls: type) -> set[str]:
    """What the class's body defines, and what its methods set on `self`."""
    try:
        (body,) = ast.parse(textwrap.dedent(inspect.getsource(cls))).body
    except OSError:  # A class that a call made, such as a namedtuple, has no source.
        return {name for name in vars(cls) if not name.startswith("_")}
    stored = (n for n in ast.walk(body) if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store))
    on_self = {each.attr for each in stored if isinstance(each.value, ast.Name) and each.value.id == "self"}
    return {*_defined(ast.iter_child_nodes(body)), *on_self}


class _Reader:
    def __init__(self, packages: Collection[str]) -> None:
        self._packages = packages

    def module(self, module: ModuleType, names: Iterable[str]) -> Interface:
        values = {name: getattr(module, name) for name in names if hasattr(module, name)}
        interface = {f"module {module.__name__}": {name: self.shape(each) for name, each in values.items()}}
        for name, value in values.items():
            interface |= self.classes(f"{module.__name__}.{name}", value)
        return interface

    def shape(self, value: Any) -> str:
        """Only our own parameters are kept, since those of other libraries vary with their versions."""
        if inspect.isclass(value) and self._ours(value):
            return self._constructor(value)
        if callable(value) and inspect.isroutine(inspect.unwrap(value)) and self._ours(value):
            return _parameters(value)
        return ""

    def classes(self, path: str, value: Any) -> Interface:
        """The members of a class of ours, and of the classes inside it."""
        if not (inspect.isclass(value) and self._ours(value)):
            return {}
        names = {n for base in value.__mro__ if self._ours(base) for n in _attributes(base) if _public(n)}
        members: Names = {name: self._member(value, name) for name in names}
        interface = {f"class {path}": members} if members else {}
        for name in names:
            inner = inspect.getattr_static(value, name, None)
            if inspect.isclass(inner) and inner.__qualname__.endswith(f".{name}"):
                interface |= self.classes(f"{path}.{name}", inner)
        return interface

    def _member(self, cls: type, name: str) -> str:
        raw = inspect.getattr_static(cls, name, None)
        if name in getattr(cls, "__dataclass_fields__", ()):
            return ""
        if isinstance(raw, staticmethod | classmethod) or inspect.isclass(raw):
            return self.shape(getattr(cls, name))
        return _parameters(raw, bound=True) if callable(raw) and self.shape(raw) else ""

    def _constructor(self, cls: type) -> str:
        if issubclass(cls, Enum):
            return "(value)"
        for base in filter(self._ours, cls.__mro__):
            for name in ("__init__", "__new__"):
                if name in vars(base) and getattr(base, name).__module__ != "typing":
                    return _parameters(getattr(base, name), bound=True)
        return "(*args)" if issubclass(cls, BaseException) else "()"

    def _ours(self, value: object) -> bool:
        return str(getattr(value, "__module__", "")).partition(".")[0] in self._packages


class _Default:
    def __repr__(self) -> str:
        return "..."


def _parameters(function: Any, *, bound: bool = False) -> str:
    parameters = list(inspect.signature(function).parameters.values())
    if bound and parameters and parameters[0].kind is not inspect.Parameter.VAR_POSITIONAL:
        del parameters[0]
    bare = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else _Default())
        for each in parameters
    ]
    return str(inspect.Signature(bare))
