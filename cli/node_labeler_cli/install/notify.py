"""Subscribe e-mail addresses to the alarms' topic. Nobody is ever unsubscribed."""

from collections.abc import Sequence

from node_labeler_cli.session.account import Account


def subscribe(account: Account, topic: str, addresses: Sequence[str]) -> list[str]:
    """Return the addresses that are new. One that has yet to confirm gets no second e-mail."""
    listed = account.collect("sns:ListSubscriptionsByTopic", "Subscriptions", TopicArn=topic)
    known = {each["Endpoint"].lower() for each in listed if each["SubscriptionArn"] != "Deleted"}
    added = []
    for address in addresses:
        if address.lower() not in known:
            account.ask("sns:Subscribe", TopicArn=topic, Protocol="email", Endpoint=address)
            known.add(address.lower())
            added.append(address)
    return added
