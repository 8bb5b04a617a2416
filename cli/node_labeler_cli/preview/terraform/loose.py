"""The launch templates that change and that no pool is known to use, and the pools that may use them.

An Auto Scaling group names its templates, but that of a managed node group names only EKS's copy. So if a
node group is in no plan, its newest instance is all that there is to go by.
"""

from node_labeler.model import Instance, Owner
from node_labeler.tags.facts import NODE_GROUP_TAG
from node_labeler_cli.preview.live_pools import LivePools
from node_labeler_cli.preview.overlay import LooseTags
from node_labeler_cli.preview.terraform.resources import ResourceChange
from node_labeler_cli.preview.terraform.scope import PlanScope, Relevance
from node_labeler_cli.preview.terraform.ties import Ties, live_templates


class LooseTemplates:
    def __init__(self, ties: Ties, scope: PlanScope, matters: Relevance, live: LivePools) -> None:
        self._matters, self._live = matters, live
        self._templates = _untied(ties, scope)
        self.created = [each for each in self._templates if each.creates]

        self.guessed: dict[str, list[ResourceChange]] = {}
        """The templates that each node group in no plan may use, by its Auto Scaling name."""
        edited = [each for each in self._templates if each.before]
        for name in scope.groups:
            if name not in ties.pool_of and NODE_GROUP_TAG in scope.snapshot.groups[name].tags:
                self.guessed[name] = [each for each in edited if self._may_use(name, each)]

    def tags(self) -> list[LooseTags]:
        """List the new tags, which may reach any pool that the plan creates."""
        found = []
        for template in self._templates:
            after = self._matters.known_tags(template.after)
            if after != self._matters.known_tags(template.before):
                found.append(LooseTags(template.address, Owner.INSTANCE, after))
        return found

    def warnings(self) -> list[str]:
        matched: set[tuple[int, str]] = set()
        for templates in self.guessed.values():
            matched.update(each.key for each in templates)
        warnings = []
        for template in self._templates:
            if template.key not in matched and (keys := sorted(self._tags_taken(template))):
                warnings.append(
                    f"{template.address} removes or changes {', '.join(keys)}, but no pool of this cluster "
                    "seems to use it, so that was not checked. If one does, pass that pool's plan too."
                )
        return warnings

    def _may_use(self, name: str, template: ResourceChange) -> bool:
        taken = self._tags_taken(template)
        instances = self._live.instances(name)
        if not instances:
            # Nothing rules the template out, and what a next Node may lose counts as lost.
            return bool(taken)
        newest = instances[-1]
        if taken.items() & newest.tags.items() or _takes_a_fact_of(newest, template):
            return True
        # An edit that adds a tag takes nothing to go by, but may still hide one of the cluster's.
        gave, will_give = self._matters.known_tags(template.before), self._matters.known_tags(template.after)
        return bool(gave and will_give.keys() - gave.keys()) and gave.items() <= newest.tags.items()

    def _tags_taken(self, template: ResourceChange) -> dict[str, str]:
        """Return the tags that the edit removes or changes, with their old values."""
        before, after = self._matters.known_tags(template.before), self._matters.known_tags(template.after)
        return dict(before.items() - after.items())


def _takes_a_fact_of(instance: Instance, template: ResourceChange) -> bool:
    """A node group takes only its type and its image from a template."""
    before = template.before.facts if template.before else {}
    after = template.after.facts if template.after else {}
    for fact, value in (("instance-type", instance.instance_type), ("image-id", instance.image_id)):
        if value in before.get(fact, ()) and value not in after.get(fact, ()):
            return True
    return False


def _untied(ties: Ties, scope: PlanScope) -> list[ResourceChange]:
    used = [ties.template_after(pool) for pool in ties.pools]
    for group in scope.snapshot.groups.values():
        used += map(ties.template_before, live_templates(group))
    tied = {template.key for template in used if template}
    loose = []
    for template in ties.templates:
        is_open = template.actions and template.key not in tied
        if is_open and template.after and scope.may_join(template.kind, template.after):
            loose.append(template)
    return loose
