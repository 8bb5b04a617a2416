"""`node-labeler plan`."""

from collections.abc import Sequence
from dataclasses import dataclass

from node_labeler.flow.labeler import Labeler
from node_labeler.model import INSTANCE_ID
from node_labeler_cli.account import Account, Stack
from node_labeler_cli.connect import connect
from node_labeler_cli.errors import CannotRun, suggest
from node_labeler_cli.groups import find_group
from node_labeler_cli.inventory import Inventory, Row
from node_labeler_cli.options import Format, Where
from node_labeler_cli.output import console, note, print_json
from node_labeler_cli.plan_view import row_json, show_plan


@dataclass(frozen=True)
class Selection:
    groups: Sequence[str]
    instances: Sequence[str]
    evict: bool


def run_plan(where: Where, selection: Selection, output: Format, *, unfold: bool) -> int:
    account, labeler, _ = open_cluster(where)
    rows = select(account, Inventory(labeler), selection)
    if output is Format.JSON:
        print_json({"results": [row_json(row) for row in rows]})
    else:
        show_plan(console(), rows, unfold=unfold)
    return int(any(row.to_do or row.is_problem for row in rows))


def open_cluster(where: Where) -> tuple[Account, Labeler, Stack | None]:
    account = Account(where)
    settings, stack = account.installation(where.cluster)
    labeler = connect(account, settings)
    if stack is None:
        note("No stack is deployed for this cluster, so the default settings apply.")
    return account, labeler, stack


def select(account: Account, inventory: Inventory, selection: Selection) -> list[Row]:
    cluster, known = inventory.labeler.settings.cluster_name, inventory.survey.groups
    groups = {name if name in known else find_group(account, name, cluster).name for name in selection.groups}
    inventory.add([key for name in groups & known.keys() for key in known[name].members])
    inventory.add(list(filter(INSTANCE_ID.fullmatch, selection.instances)))
    rows = inventory.rows(evict=selection.evict)

    names = {name for row in rows for name in (row.instance, row.outcome.node) if name}
    for name in selection.instances:
        if name not in names:
            raise CannotRun(f"No instance or matched Node is called {name}.{suggest(name, names)}")
    wanted = set(selection.instances)
    return [
        row
        for row in rows
        if (not groups or row.outcome.group in groups)
        and (not wanted or {row.instance, row.outcome.node} & wanted)
    ]
