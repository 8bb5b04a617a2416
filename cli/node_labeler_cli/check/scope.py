"""What is known at a place in a file: its platform, and the variables that the file itself sets."""

import re
from collections import ChainMap
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from node_labeler_cli.check.places import Platform, platform_of
from node_labeler_cli.check.tree import Map, PlacedText, Tree, members

_REFERENCE = re.compile(r"\$\{?([\w.:-]+)\}?")


@dataclass(frozen=True)
class FileScope:
    platform: Platform | None = None
    variables: ChainMap[str, Sequence[Tree]] = field(default_factory=ChainMap)
    defaults: Set[str] = frozenset()
    """Variables whose values here are only defaults."""
    following: Set[str] = frozenset()
    """Variables being expanded, so that one defined by itself ends."""
    layers: int = 0

    def reference(self, text: str) -> str | None:
        """Return the name of the known variable that is the whole of `text`."""
        found = _REFERENCE.fullmatch(text)
        return found[1] if found and found[1] in self.variables else None

    def spells_out(self, variable: str) -> bool:
        """Say whether the file fixes the variable's value, to something other than one more variable."""
        values = self.variables.get(variable, ())
        passed_on = any(
            isinstance(each, PlacedText) and re.fullmatch(r'"?\$\S+', each.value) for each in values
        )
        return bool(values) and not passed_on and variable not in self.defaults

    def knowing(self, variables: Mapping[str, Sequence[Tree]]) -> "FileScope":
        return replace(self, variables=self.variables.new_child(dict(variables)))

    def inside(self, variable: str) -> "FileScope":
        return replace(self, following={*self.following, variable})


def document_scope(tree: Tree, scope: FileScope) -> FileScope:
    platform = platform_of(tree)
    # A Kubernetes object has its own way to tag, whichever tool's file holds it.
    scope = replace(scope, platform=platform or scope.platform)
    if platform is Platform.CLOUDFORMATION and isinstance(tree, Map):
        return _with_defaults(scope, dict(members(tree.get("Parameters"))), "Default")
    return terraform_scope(tree, scope) if platform is Platform.TERRAFORM else scope


def terraform_scope(tree: Tree, scope: FileScope) -> FileScope:
    blocks = [(kind, name, value) for kind, block in members(tree) for name, value in members(block)]
    scope = replace(scope, platform=scope.platform or Platform.TERRAFORM)
    scope = scope.knowing({f"local.{name}": [value] for kind, name, value in blocks if kind == "locals"})
    declared = {f"var.{name}": value for kind, name, value in blocks if kind == "variable"}
    return _with_defaults(scope, declared, "default")


def _with_defaults(scope: FileScope, declared: Mapping[str, Tree], key: str) -> FileScope:
    defaults = {
        name: [value for each, value in members(fields) if each == key] for name, fields in declared.items()
    }
    return replace(scope.knowing(defaults), defaults={*scope.defaults, *defaults})
