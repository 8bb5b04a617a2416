"""Keep up with the Nodes that may belong to a launch's instances, with one list and then a watch."""

from collections.abc import Callable, Sequence
from functools import partial

from node_labeler.decide.identity import Claims, IdentityRule
from node_labeler.flow.threads import Inbox, Workers
from node_labeler.kube.errors import Stale
from node_labeler.kube.nodes import WATCH_RETRY, Listing, NodeNews, Nodes
from node_labeler.reasons import Failure
from node_labeler.timing import Deadline


class Arrivals:
    """Lists and watches Nodes in the background.

    Only the thread that runs the inbox may call or change it.
    """

    def __init__(
        self, nodes: Nodes, rule: IdentityRule, workers: Workers, inbox: Inbox, deadline: Deadline
    ) -> None:
        self._nodes = nodes
        self._rule = rule
        self._workers = workers
        self._inbox = inbox
        self._deadline = deadline
        self._pauses = WATCH_RETRY.pauses()
        self._version = ""
        self._stop_watch: Callable[[], None] | None = None
        self._watches = 0
        self.claims = Claims(rule)
        self.listing = False
        """Whether a list is under way."""
        self.failure: Failure | None = None
        """The failure that ended the listing or watching, if there was one."""

    @property
    def listed(self) -> bool:
        return bool(self._version) and not self.listing

    def follow(self, names: Sequence[str], until: Deadline) -> None:
        """Take the next step: list these names, or every Node if there are none, and then watch them."""
        if self.failure or self.listing or self._stop_watch:
            return
        if not self._version:
            self._list(names, next(self._pauses) if self._watches else 0)
        elif not until.passed:
            self._watches += 1
            deliver = partial(self._inbox.post, partial(self._on_news, self._watches))
            self._stop_watch = self._nodes.follow(self._version, names, until, deliver)

    def list_all(self) -> None:
        """Stop watching and list every Node, which also shows those that claim an instance falsely."""
        self.close()
        self._list([], 0)

    def close(self) -> None:
        if self._stop_watch:
            self._stop_watch()
        self._stop_watch = None

    def _list(self, names: Sequence[str], pause: float) -> None:
        def read() -> Listing:
            self._deadline.sleep(pause)
            return self._nodes.named(names, self._deadline) if names else self._nodes.all(self._deadline)

        self.listing = True
        self._inbox.when_done(self._workers.submit(read, "nodes"), self._on_listing)

    def _on_listing(self, listing: Listing | Failure) -> None:
        self.listing = False
        if isinstance(listing, Failure):
            self.failure = listing
        else:
            self.claims, self._version = Claims(self._rule, listing.nodes), listing.version

    def _on_news(self, watch: int, news: NodeNews) -> None:
        if watch != self._watches or not self._stop_watch:
            return  # That watch has been stopped, and a list has taken its place.
        if isinstance(news, tuple):
            node, exists = news
            if exists:
                self.claims.put(node)
            else:
                self.claims.drop(node.name)
            return
        self.close()
        if isinstance(news, Stale):
            self._version = ""
        else:
            self.failure = self._workers.failure_of(news)
