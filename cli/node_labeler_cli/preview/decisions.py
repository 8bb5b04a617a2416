"""Decide about the cluster as a sweep does. A preview does that once for each set of tags."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from node_labeler.decide.assess import decide
from node_labeler.decide.consent import Consent
from node_labeler.decide.snapshot import Snapshot
from node_labeler.decide.standing import NO_EVIDENCE
from node_labeler.flow.sweep.schedule import Work, plan_work
from node_labeler.model import Effect
from node_labeler.reasons import Reason
from node_labeler.settings import Settings
from node_labeler_cli.preview.reading import Reading
from node_labeler_cli.preview.rows import Row


def decide_cluster(reading: Reading) -> list[Row]:
    """Return a row for each instance and host, in the order in which they are shown."""
    keys = [*reading.instance_ids, *reading.snapshot.hosts]
    rows = []
    for row in _decide(reading, keys, reading.settings, reading.selection.consent):
        # Most Nodes without an instance, such as Fargate's, ask nothing of us.
        is_bystander = row.is_host and row.outcome.reason is Reason.NO_TAGS
        if row.to_do or not is_bystander:
            rows.append(row)
    return sorted(rows, key=lambda row: (row.outcome.group or "", row.outcome.node or "", row.instance))


def decide_strictly(reading: Reading, rows: Sequence[Row], *, evict: bool) -> list[Row]:
    """Return the rows as they would be with MaxRemovals=0, and with or without --evict.

    A verdict needs this, since only an approve tag counts as an approval there. Only the rows that could
    come out differently are decided again.
    """
    keys = []
    for row in rows:
        depends_on_settings = reading.settings.approves_every_loss and bool(row.decision.losses)
        # If the tags are wrong, the row does not say what they ask for.
        may_evict = row.decision.desired is None or asks_to_evict(row)
        if depends_on_settings or (may_evict and evict != reading.selection.evict):
            keys.append(row.key)
    if not keys:
        return list(rows)

    settings = replace(reading.settings, approves_every_loss=False)
    consent = replace(reading.selection.consent, evict=evict)
    again = {row.key: row for row in _decide(reading, keys, settings, consent)}
    return [again.get(row.key, row) for row in rows]


def asks_to_evict(row: Row) -> bool:
    desired = row.decision.desired
    if desired is None:
        return False
    return any(wish.entry.effect == Effect.NO_EXECUTE for wish in desired.wishes.values())


def _decide(reading: Reading, keys: Collection[str], settings: Settings, consent: Consent) -> list[Row]:
    snapshot = reading.snapshot
    rows = []
    for planned in plan_work(snapshot, keys, settings, reading.now, consent=consent):
        work = _in_case_it_serves(planned, snapshot, settings, reading.now, consent)
        rows.append(Row(work, work.decision.outcome(), snapshot.states.get(work.key)))
    return rows


def _in_case_it_serves(
    work: Work, snapshot: Snapshot, settings: Settings, now: datetime, consent: Consent
) -> Work:
    """Add what the Node of a waiting instance would lose if the open hook were another tool's.

    Only a heartbeat shows whose hook is open, and a preview sends none. So those losses are shown, and
    `apply` has consent for them.
    """
    decision = work.decision
    if work.action is None or all(plan.first_labelling for plan in decision.plans):
        return work
    serving = decide(decision.subject, snapshot.rule, settings, now, consent=consent, evidence=NO_EVIDENCE)
    decision = replace(decision, losses=serving.losses, instance_labels=serving.instance_labels)
    return Work.of(decision, work.action, consent, settings)
