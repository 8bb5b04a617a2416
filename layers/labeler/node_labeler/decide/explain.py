"""Say why a serving Node's changes wait, and how to let them through."""

import shlex
from collections.abc import Sequence
from datetime import date

from node_labeler.decide.brake import Loss
from node_labeler.decide.plan import Change
from node_labeler.own_keys import belongs_in_ledger
from node_labeler.settings import Settings
from node_labeler.tags.approvals import offer_approvals
from node_labeler.tags.keys import free_approve_keys
from node_labeler.tags.policy import Policy

MOST_NAMED = 20


def why_losses_wait(
    losses: Sequence[Loss], policy: Policy, settings: Settings, group: str | None, today: date
) -> str:
    named = _first_few(losses)
    values = offer_approvals((loss.entry for loss in named), today)
    keys = free_approve_keys(policy.approve_keys)
    tags = [f"`{key}={value}`" for key, value in zip(keys, values, strict=False)]
    holder = "the group or the cluster" if group else "the cluster"
    return (
        f"The Node would {_harm(named)}, so this waits for approval. If it is a mistake, restore the tags. "
        f"To approve it, run `{_apply_command(settings, group)}`, or tag {holder} with {' and '.join(tags)}."
    )


def why_misspelled_losses_wait(losses: Sequence[Loss], policy: Policy) -> str:
    harm = _harm(_first_few(losses))
    return f"{' '.join(policy.typos)} The Node would {harm}, so correct or delete that tag."


def why_instance_labels_wait(labels: Sequence[Change], settings: Settings, group: str | None) -> str:
    named = ", ".join(f"{change.entry} ({change.why})" for change in labels[:MOST_NAMED])
    return (
        f"Only the instance's own tags give the label {named}, and a node may be able to set those. "
        "If the tag is not meant, or is a copy that the group propagated, delete it from the instance. "
        f"To give the label, run `{_apply_command(settings, group)} --trust-instance-tags`."
    )


def why_evictions_wait(taints: Sequence[str]) -> str:
    return (
        f"{', '.join(taints)} could evict running pods, so NoSchedule is used for now. "
        "To go ahead, run node-labeler apply --evict."
    )


def _first_few(losses: Sequence[Loss]) -> list[Loss]:
    # Ordinary labels come last, since a kubelet can claim thousands of them for us.
    return sorted(losses, key=lambda loss: (belongs_in_ledger(loss.entry.slot), loss.name))[:MOST_NAMED]


def _harm(losses: Sequence[Loss]) -> str:
    lost = dict.fromkeys(loss.name for loss in losses if loss.change.before)
    added = dict.fromkeys(loss.name for loss in losses if not loss.change.before)
    clauses = []
    if lost:
        clauses.append(f"lose the {' and the '.join(lost)}")
    for name in added:
        clauses.append(f"get the {name} from a cluster tag with no if: or unless:")
    return " and ".join(clauses)


def _apply_command(settings: Settings, group: str | None) -> str:
    command = f"node-labeler apply --cluster {settings.cluster_name}"
    return f"{command} --group={shlex.quote(group)}" if group else command
