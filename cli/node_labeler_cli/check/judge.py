"""Judge the labels and tags that the readers come upon, and keep the results."""

import json
import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, field

from node_labeler.model import Owner
from node_labeler.tags.keys import canonical, is_ours, near_miss
from node_labeler.tags.sources import Source
from node_labeler.tags.wishes import SourceWishes
from node_labeler_cli.check.flags import TAINTS_FLAG, label_items, second_taint_flags
from node_labeler_cli.check.limits import MAX_RESULTS, FileBudget, OverLimit, check_depth
from node_labeler_cli.check.places import LabelEffect, Platform
from node_labeler_cli.check.rule import is_dynamic, kubelet_refuses
from node_labeler_cli.check.scope import FileScope
from node_labeler_cli.check.templates import EXPRESSION
from node_labeler_cli.check.tree import Computed, Map, PlacedText, Seq, Tree


@dataclass(frozen=True)
class RefusedLabel:
    line: int
    key: str
    value: str
    effect: LabelEffect
    platform: Platform | None


@dataclass
class LabelJudge:
    """Keeps the results of one file."""

    allowed: Set[str] = frozenset()
    budget: FileBudget = field(default_factory=FileBudget)
    refused: dict[tuple[int, str], RefusedLabel] = field(default_factory=dict)
    wrong_tags: dict[tuple[int, str], str] = field(default_factory=dict)
    tags_seen: set[str] = field(default_factory=set)
    unchecked: dict[str, None] = field(default_factory=dict)
    has_gate: bool = False
    _results: int = 0
    holds_secrets: bool = False
    """Whether the file is a Terraform plan, whose lines must not be quoted."""

    def labels(self, tree: Tree, effect: LabelEffect, scope: FileScope, depth: int = 0) -> None:
        """Judge labels in any shape: a map, a list, or a string with commas."""
        self.budget.spend_values()
        check_depth(depth)
        match tree:
            case Map(pairs):
                for key, value in pairs:
                    text = value.value if isinstance(value, PlacedText) else ""
                    text = f"${{{value.source.value}}}" if isinstance(value, Computed) else text
                    self._label(key, 0, key.value, text, effect, scope)
            case Seq(items):
                for item in items:
                    self.labels(item, effect, scope, depth + 1)
            case Computed(source):
                self.cannot_judge(source, "these labels are computed elsewhere")
            case PlacedText():
                for offset, written in label_items(tree):
                    self._item(tree, offset, written, effect, scope, depth)

    def tags(self, pairs: Sequence[tuple[PlacedText, Tree]]) -> None:
        """Read one resource's `node-labeler:` tags with the functions' own parser.

        A file does not say which resource that is, so they are read as the cluster's, which may name hosts.
        """
        together: list[tuple[PlacedText, str]] = []
        for key, tree in pairs:
            self.tags_seen.add(canonical(key.value))
            values = _tag_values(tree)
            known = [value for value in values if value is not None and not is_dynamic(value)]
            if len(known) < len(values) or is_dynamic(key.value):
                self.cannot_judge(key, f"the value of {key.value} is filled in later")
            for value in [] if is_dynamic(key.value) else known or [""]:
                self._judge_tags([(key, value)])
                if len(values) == 1:
                    together.append((key, value))
        # Tags that are each right may still disagree.
        self._judge_tags(together)

    def _judge_tags(self, tags: Sequence[tuple[PlacedText, str]]) -> None:
        problems = _tag_problems(tuple((key.value, value) for key, value in tags), self.allowed)
        for key, _ in tags:
            place = key.line_of(key.value), key.value
            if key.value in problems and (len(tags) == 1 or place not in self.wrong_tags):
                self._count()
                self.wrong_tags[place] = problems[key.value]

    def mention(self, text: PlacedText, offset: int, key: str) -> None:
        """List a key that no reader traced to where it is used."""
        word = text.value[offset : offset + 9]
        line, why = text.line_of(word, offset), f"a kubelet would refuse {key[:200]}, and this may reach one"
        fixed = re.split("[$%{]", key)[0]  # A reader may spell a template in another way.
        if not any(at == line and fixed in traced for at, traced in self.refused):
            self.cannot_judge(text, why, offset, word)

    def command_line(self, code: PlacedText) -> None:
        advice = "Give the flag once, with all the taints separated by commas."
        self.wrong_tags |= {(line, TAINTS_FLAG): advice for line in second_taint_flags(code)}

    def cannot_judge(self, text: PlacedText, why: str, offset: int = 0, word: str = "") -> None:
        self._count()
        self.unchecked[f"line {text.line_of(word, offset)}: {why}"] = None

    def _item(
        self, text: PlacedText, offset: int, item: str, effect: LabelEffect, scope: FileScope, depth: int
    ) -> None:
        name = scope.reference(item)
        self.budget.spend_values(10 if name else 1)  # Following a variable is that much more work.
        if name and name not in scope.following:
            inner = scope.inside(name)
            for value in scope.variables[name]:
                self.labels(value, effect, inner, depth + 1)
        if not name or name in scope.defaults:
            key = re.sub(rf"({EXPRESSION})|=.*", lambda found: found[1] or "", item)
            self._label(text, offset, key.strip(), item[len(key) + 1 :].strip(), effect, scope)

    def _label(
        self, text: PlacedText, offset: int, key: str, value: str, effect: LabelEffect, scope: FileScope
    ) -> None:
        verdict = kubelet_refuses(key)
        # Karpenter kept this prefix from the kubelet, and set it itself.
        if verdict is False or (
            effect is LabelEffect.PROVISIONER and "node-restriction.kubernetes.io/" in key
        ):
            return
        word = key.partition("/")[0]
        offset = max(text.value.find(word, offset), offset)
        if verdict is None:
            self.cannot_judge(text, f"the label {key[:80]} is filled in later", offset, word)
            return
        self._count()
        line = text.line_of(word, offset)
        self.refused.setdefault((line, key), RefusedLabel(line, key, value, effect, scope.platform))

    def _count(self) -> None:
        self._results += 1
        if self._results > MAX_RESULTS:
            raise OverLimit(f"has over {MAX_RESULTS:,} results; mend these and check it again")


def _tag_values(tree: Tree) -> list[str | None]:
    """A list is the branches of a conditional or, like a map, the argument of Terraform's jsonencode."""
    match tree:
        case PlacedText(value):
            return [value]
        case Seq(items):
            return [value for item in items for value in _tag_values(item)]
        case Map(pairs) if all(isinstance(value, PlacedText) for _, value in pairs):
            return [
                json.dumps({key.value: value.value for key, value in pairs if isinstance(value, PlacedText)})
            ]
    return [None]


def _tag_problems(tags: tuple[tuple[str, str], ...], allowed: Set[str]) -> dict[str, str]:
    """Return the first problem of each wrong tag, by its key."""
    read = SourceWishes.alone(Source(Owner.CLUSTER, "", tags), allowed)
    problems: dict[str, str] = {}
    for key, _ in tags:
        if not is_ours(key):
            problems[key] = f"Tag {key!a}: the labeler does not read it; did you mean {near_miss(key)}?"
    for fault in [*read.faults, *read.ruleset.conditional_faults]:
        problems.setdefault(fault.tag, fault.failure.message)
    # The functions only warn of a wrong approval, but the change that ships with it would wait.
    if len(tags) == 1 and read.warnings:
        problems.setdefault(tags[0][0], read.warnings[0])
    return problems
