"""Parse with tree-sitter, which gives positions and reads on past an error."""

import re
from collections.abc import Iterator
from itertools import accumulate, islice

from tree_sitter import Language, Node, Parser

from node_labeler_cli.check.limits import MAX_VALUES, FileBudget, Unreadable, check_depth
from node_labeler_cli.check.tree import PlacedText

_TOKEN = re.compile(r"[\w+/]+|\S")


class ParsedText:
    def __init__(
        self, text: PlacedText, language: object, budget: FileBudget, source: str | None = None
    ) -> None:
        """`source` stands in for the text, character for character."""
        source = text.value if source is None else source
        # The limits come first: once the parser has the text, nothing can stop it.
        tokens = [found[0] for found in islice(_TOKEN.finditer(source), MAX_VALUES + 1)]
        steps = (1 if token in "([{" else -1 for token in tokens if token in "([{}])")
        check_depth(max(accumulate(steps, lambda depth, step: max(depth + step, 0), initial=0)))
        budget.spend_values(len(tokens))
        self._text = text
        # With one byte for each character, the parser's offsets are ours.
        data = re.sub("[^\x01-\x7f]", "_", source).encode()
        self._tree = Parser(Language(language)).parse(data + b"\n")
        self.root = self._tree.root_node

    def text(self, node: Node, value: str | None = None) -> PlacedText:
        return self._text.part(node.start_byte, min(node.end_byte, len(self._text.value)), value)

    def nodes(self) -> Iterator[Node]:
        stack = [self.root]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children)

    def error(self, language: str) -> Unreadable | None:
        if not self.root.has_error:
            return None
        offset = next((node.start_byte for node in self.nodes() if node.is_error or node.is_missing), 0)
        return Unreadable(f"it is not valid {language}, and was read only in part", offset)


def children(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]
