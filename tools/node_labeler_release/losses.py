"""What worked on the release and would fail now."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from node_labeler_release.record import DEFAULT, REQUIRED, Interface, Names, is_call


def losses(released: Interface, current: Interface) -> Iterator[str]:
    for section, names in released.items():
        if section in current:
            yield from (f"{section}: {loss}" for loss in _lost_names(names, current[section]))
        else:
            yield f"{section} is gone"


def _lost_names(released: Names, current: Names) -> Iterator[str]:
    for name, was in released.items():
        now = current.get(name)
        if now is None:
            yield f"{name} is gone"
        elif is_call(was) != is_call(now):
            yield f"{name} can no longer be called" if is_call(was) else f"{name} must now be called"
        elif is_call(was):
            yield from (f"{name}{was}: {loss}" for loss in _lost_parameters(_parse(was), _parse(now)))
        elif was.startswith(DEFAULT) and now not in {was, REQUIRED}:
            yield f"{name} no longer defaults to {was.removeprefix(DEFAULT)}"
    for name, now in current.items():
        if now == REQUIRED and released.get(name) != REQUIRED:
            yield f"{name} is now required"


@dataclass(frozen=True)
class _Parameters:
    positional: list[str]
    by_name: list[str]
    required: list[str]
    stars: list[str]


def _parse(shape: str) -> _Parameters:
    (function,) = ast.parse(f"def _{shape}: ...").body
    assert isinstance(function, ast.FunctionDef)
    given = function.args
    positional = [each.arg for each in given.posonlyargs + given.args]
    keywords = zip(given.kwonlyargs, given.kw_defaults, strict=True)
    return _Parameters(
        positional,
        [each.arg for each in given.args + given.kwonlyargs],
        positional[: len(positional) - len(given.defaults)]
        + [k.arg for k, default in keywords if not default],
        [star for star, present in {"*args": given.vararg, "**kwargs": given.kwarg}.items() if present],
    )


def _lost_parameters(was: _Parameters, now: _Parameters) -> Iterator[str]:
    # No caller can name a positional-only parameter, so whatever stands in its place is the same one.
    pairs = zip(was.positional, now.positional, strict=False)
    old_name = {new: old for old, new in pairs if old not in was.by_name}
    for name in was.by_name:
        if name not in now.by_name:
            yield f"{name} can no longer be passed by name"
    for position, name in enumerate(was.positional):
        if position >= len(now.positional) or (name in was.by_name and now.positional[position] != name):
            yield f"{name} is no longer parameter {position + 1}"
    for name in now.required:
        if old_name.get(name, name) not in was.required:
            yield f"{name} is now required"
    yield from (f"{star} is gone" for star in was.stars if star not in now.stars)
    if "*args" in was.stars and "*args" in now.stars:
        yield from (f"{name} takes the place of *args" for name in now.positional[len(was.positional) :])
