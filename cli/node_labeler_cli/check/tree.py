"""One shape for YAML, JSON, TOML and HCL, in which every string knows its place in the outer file."""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True, eq=False, slots=True)
class PlacedText:
    value: str
    parent: "PlacedText | None" = None
    start: int = 0
    end: int = 0
    """With `start`, where in the parent's value it is written, in whatever encoding."""

    def part(self, start: int, end: int, value: str | None = None) -> "PlacedText":
        return PlacedText(self.value[start:end] if value is None else value, self, start, end)

    def line_of(self, word: str, offset: int = 0) -> int:
        """Return the outer file's line for `word` at `offset`.

        Quoting and folding move text but keep its order, so the nth time that the word stands here is
        the nth time that it stands in the source. Under base64 it is not there at all: take the start.
        """
        if self.parent is None:
            return self.value.count("\n", 0, offset) + 1
        verbatim = self.end - self.start == len(self.value)
        if verbatim and self.parent.value.startswith(word, self.start + offset):
            return self.parent.line_of(word, self.start + offset)
        position = self.start - 1
        for _ in range(self.value.count(word, 0, offset) + 1 if word else 1):
            position = self.parent.value.find(word, position + 1, self.end)
            if position < 0:
                return self.parent.line_of(self.parent.value[self.start : self.start + 16], self.start)
        return self.parent.line_of(word, position)


@dataclass(frozen=True, eq=False, slots=True)
class Map:
    pairs: list[tuple[PlacedText, "Tree"]]
    """A key may repeat, as in the two branches of a template's `if`."""

    def get(self, *keys: str) -> "Tree | None":
        return next((value for key, value in self.pairs if key.value in keys), None)

    def text(self, *keys: str) -> str:
        value = self.get(*keys)
        return value.value if isinstance(value, PlacedText) else ""


@dataclass(frozen=True, eq=False, slots=True)
class Seq:
    items: list["Tree"]


@dataclass(frozen=True, eq=False, slots=True)
class Computed:
    """An expression whose result cannot be known here, with the parts of it that can still be read."""

    source: PlacedText
    parts: list["Tree"]


Tree = PlacedText | Map | Seq | Computed


def members(tree: Tree | None) -> Iterator[tuple[str, Tree]]:
    return ((key.value, value) for key, value in tree.pairs) if isinstance(tree, Map) else iter(())
