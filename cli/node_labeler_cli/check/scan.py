"""Follow a file down through its documents and encodings."""

import re
from collections.abc import Sequence, Set
from dataclasses import replace

from node_labeler.own_keys import GATE
from node_labeler.tags.keys import PREFIX, TAGS, canonical, is_ours, near_miss
from node_labeler_cli.check import flags, places
from node_labeler_cli.check.judge import LabelJudge
from node_labeler_cli.check.languages import is_program, language_of
from node_labeler_cli.check.limits import MAX_BYTES, MAX_LAYERS, OverLimit, Unreadable, check_depth
from node_labeler_cli.check.mentions import unexcused_keys
from node_labeler_cli.check.places import LabelEffect
from node_labeler_cli.check.read_hcl import read_hcl
from node_labeler_cli.check.read_shell import read_shell
from node_labeler_cli.check.read_toml import read_toml
from node_labeler_cli.check.read_yaml import documents, read_yaml
from node_labeler_cli.check.scope import FileScope, document_scope, terraform_scope
from node_labeler_cli.check.terraform_plan import only_planned
from node_labeler_cli.check.tree import Computed, Map, PlacedText, Tree
from node_labeler_cli.check.unpack import base64_blobs, decode, has_blob, mime_parts

_RELEVANT = re.compile(r"(?i)label|kubelet|user_?data|node_groups|content-transfer-encoding|register-with")
_FOR_NODES = re.compile(
    r"""(?i)node-labels?\b|kubelet[-_]?(extra)?[-_]?args?\b|node_?groups?["']?\s*+[:="]|eks::nodegroup"""
    r"|(?-i:userData)|kind: *+(provisioner|awsmanagedmachinepool)"
)
"""A file that does not parse is worth listing only if it configures nodes."""
_ABOUT_NODES = re.compile(r"(?i)eks|kube|k8s|k3s|rke2|karpenter|bottlerocket|node|worker")


def scan(content: bytes, allowed: Set[str] = frozenset()) -> tuple[LabelJudge, str]:
    """Return the results and the file's text. It never raises: whatever stops it is listed as unchecked."""
    scanner, text = _Scanner(LabelJudge(allowed)), None
    try:
        if len(content) > MAX_BYTES:
            raise OverLimit(f"is over {MAX_BYTES // 2**20} MiB; split it")
        if (text := decode(content, scanner.judge.budget)) is None:
            raise Unreadable("it is not text")
        planned = only_planned(text)
        scanner.judge.holds_secrets, text = planned is not text, planned
        scanner.about_nodes = len(text) > 200_000 or bool(_ABOUT_NODES.search(text))
        scanner.whole(PlacedText(text), FileScope())
    except OverLimit as limit:
        scanner.judge.unchecked[f"the file {limit}"] = None
    except Unreadable as unreadable:
        scanner.judge.unchecked[str(unreadable)] = None
    except RecursionError:
        scanner.judge.unchecked["the file nests too deeply; flatten it"] = None
    return scanner.judge, text or ""


class _Scanner:
    def __init__(self, judge: LabelJudge) -> None:
        self.judge = judge
        self.about_nodes = False

    def whole(self, text: PlacedText, scope: FileScope) -> None:
        """Read a file, or what was unpacked from one, by its format and then by the general rule."""
        before = set(self.judge.unchecked)
        self.text(text, scope)
        if is_program(text.value):  # Its strings are only pieces, so their variables say nothing.
            self.judge.unchecked = {w: None for w in self.judge.unchecked if w in before or PREFIX in w}
        for offset, key in unexcused_keys(text.value, self.judge.budget):
            self.judge.mention(text, offset, key)

    def text(self, text: PlacedText, scope: FileScope) -> None:
        value = text.value
        if not _RELEVANT.search(value) and not has_blob(value):
            return
        if scope.layers == MAX_LAYERS:
            raise OverLimit(f"is packed over {MAX_LAYERS} layers deep; unpack it first")
        scope = replace(scope, layers=scope.layers + 1)
        if parts := mime_parts(text, self.judge.budget):
            for part in parts:
                self._packed(text, *part, scope)
            return
        match language_of(value):
            case "yaml":
                for document in documents(text):
                    self._yaml(document, scope)
            case "toml":
                self._parsed(text, *read_toml(text, self.judge.budget), scope)
            case "hcl":
                tree, error = read_hcl(text, self.judge.budget)
                self._parsed(text, tree, error, terraform_scope(tree, scope))
            case "shell":
                self._script(text, scope)

    def _yaml(self, document: PlacedText, scope: FileScope) -> None:
        self.judge.budget.spend_values(10)
        try:
            tree = read_yaml(document, self.judge.budget)
        except Unreadable as error:
            # A string inside a document may only happen to look like YAML.
            if _FOR_NODES.search(document.value) and (scope.layers == 1 or "\n" in document.value.strip()):
                self.judge.cannot_judge(document, f"{error}, so it was searched only for flags", error.offset)
            tree = document
        if isinstance(tree, PlacedText):
            self._script(document, scope)
        elif tree:
            self._walk(tree, (), "", document_scope(tree, scope), 0)

    def _parsed(self, text: PlacedText, tree: Tree, error: Unreadable | None, scope: FileScope) -> None:
        self._walk(tree, (), "", scope, 0)
        if error and _FOR_NODES.search(text.value):
            self.judge.cannot_judge(text, str(error), error.offset)
        if error:
            self._script(text, scope)

    def _script(self, text: PlacedText, scope: FileScope) -> None:
        code = text
        if _RELEVANT.search(text.value) or "<<" in text.value:
            script = read_shell(text, self.judge.budget)
            code, scope = script.code, scope.knowing(script.variables)
            self.judge.has_gate |= GATE in code.value
            effect = LabelEffect.AGENT if re.search("k3s|rke2", code.value) else LabelEffect.KUBELET
            for labels in flags.label_lists(code):
                self.judge.labels(labels, effect, scope)
            self.judge.command_line(code)
            for name, use in flags.handed_on(code):
                if not scope.spells_out(name):
                    self.judge.cannot_judge(use, f"the kubelet's flags come from {use.value}", word=use.value)
            for pair in flags.tags(code):
                self.judge.tags([pair])
            for document in script.documents:
                self.text(document, scope)
        for blob in base64_blobs(code):
            self._packed(code, *blob, scope)

    def _packed(self, text: PlacedText, start: int, end: int, content: bytes, scope: FileScope) -> None:
        self.judge.budget.spend_values(10)
        self.judge.budget.spend_bytes(len(content))
        try:
            self.whole(text.part(start, end, decode(content, self.judge.budget) or ""), scope)
        except Unreadable as error:
            self.judge.cannot_judge(text.part(start, end), str(error))

    def _walk(self, tree: Tree, path: Sequence[str], kind: str, scope: FileScope, depth: int) -> None:
        check_depth(depth)
        if effect := places.effect_at(kind, path):
            self.judge.labels(tree, effect, scope)
            return
        if isinstance(tree, PlacedText):
            self._string(tree, path, kind, scope, depth)
        elif isinstance(tree, Computed):
            if self._may_hide_labels(path):
                self.judge.cannot_judge(tree.source, f"{path[-1]} is computed, or read from another file")
            for part in tree.parts:
                self._walk(part, (*path, "()"), kind, scope, depth + 1)
        else:
            for labels in places.split_flags(tree):
                self.judge.labels(labels, LabelEffect.KUBELET, scope)
            if isinstance(tree, Map):
                self._map(tree, path, places.kind_of(tree) or kind, scope, depth)
                return
            words = [item for item in tree.items if isinstance(item, PlacedText)]
            if words and path and path[-1] in places.ARGUMENT_LISTS and (whole := words[0].parent):
                line = " ".join(word.value for word in words)
                self.judge.command_line(whole.part(words[0].start, words[-1].end, line))
            for item in tree.items:
                self._walk(item, path, kind, scope, depth + 1)

    def _map(self, tree: Map, path: Sequence[str], kind: str, scope: FileScope, depth: int) -> None:
        if kind in places.WORKLOADS:
            return
        if path and tree.get("apiVersion"):
            scope = document_scope(tree, scope)
        pairs = list(tree.pairs)
        if isinstance(name := tree.get("Key", "key"), PlacedText) and (value := tree.get("Value", "value")):
            pairs.append((name, value))
        among_tags = any("tag" in step.lower() for step in path)
        self.judge.tags([pair for pair in pairs if _meant_for_us(pair[0].value, among_tags=among_tags)])
        for key, value in tree.pairs:
            self.judge.has_gate |= key.value == GATE
            # A Terraform variable's type and validation only describe its value.
            describes = len(path) == 2 and path[0] == "variable" and key.value != "default"
            if key.value not in places.NOT_CONFIG and not describes:
                self._walk(value, (*path, key.value), kind, scope, depth + 1)

    def _may_hide_labels(self, path: Sequence[str]) -> bool:
        # Any EC2 instance has user data, so that counts only in a file that speaks of nodes.
        return places.may_hide_labels(path) and (self.about_nodes or not re.match("user_|User", path[-1]))

    def _string(self, text: PlacedText, path: Sequence[str], kind: str, scope: FileScope, depth: int) -> None:
        self.judge.budget.spend_values(len(text.value) // 100)
        name = scope.reference(text.value)
        if name and name not in scope.following and any(map(places.holds_groups, path)):
            self.judge.budget.spend_values(100)
            inner = scope.inside(name)
            for value in scope.variables[name]:
                self._walk(value, path, kind, inner, depth + 1)
        elif self._may_hide_labels(path) and re.fullmatch(r"\$\{[^{}]*\}", text.value):
            if not name or name in scope.defaults:
                self.judge.cannot_judge(text, f"{path[-1]} comes from {text.value}")
        else:
            self.text(text, scope)


def _meant_for_us(key: str, *, among_tags: bool) -> bool:
    """Outside a block of tags, an unknown name is more likely another tool's than a typo."""
    return canonical(key).startswith(TAGS) or (among_tags and (is_ours(key) or near_miss(key) is not None))
