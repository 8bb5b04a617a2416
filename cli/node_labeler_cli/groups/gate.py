"""Find where a group still registers its Nodes with the gate."""

from collections.abc import Sequence

from node_labeler_cli.check.findings import check_content
from node_labeler_cli.session.account import Account
from node_labeler_cli.session.groups import GroupDetails, user_data


def places_with_gate(account: Account, group: GroupDetails) -> list[str]:
    """Name the launch templates and launch configurations whose user data registers the gate."""
    places = []
    for place, content in user_data(account, group):
        if check_content(content).has_gate:
            places.append(place)
    return places


def gated_groups(account: Account, groups: Sequence[GroupDetails]) -> dict[str, list[str]]:
    """Return those places by the group's name, for each group that has any."""
    gated = {}
    for group in groups:
        places = places_with_gate(account, group)
        if places:
            gated[group.name] = places
    return gated
