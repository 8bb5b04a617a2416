"""Bounds on one file, each far above any real config."""

MAX_BYTES = 4 * 2**20
"""This bounds a file, and again all that is unpacked from it. EC2 takes 16 KB of user data."""
MAX_DEPTH = 100
"""This bounds the nesting of maps and lists within one document."""
MAX_LAYERS = 16
"""This bounds the nesting of documents and encodings within one another."""
MAX_VALUES = 200_000
"""This bounds the values in one file, counting each use of an anchor or a variable anew."""
MAX_RESULTS = 1000


class OverLimit(Exception):
    """Its text completes the sentence "The file ..."."""


class Unreadable(Exception):
    """Some text is not what it looks like. Its message quotes none of it, since user data holds secrets."""

    def __init__(self, why: str, offset: int = 0) -> None:
        super().__init__(why)
        self.offset = offset


class FileBudget:
    def __init__(self) -> None:
        self._values = 0
        self.bytes_left = MAX_BYTES

    def spend_values(self, count: int = 1) -> None:
        self._values += count
        if self._values > MAX_VALUES:
            raise OverLimit(f"expands to over {MAX_VALUES:,} values; split it, or use fewer anchors")

    def spend_bytes(self, count: int) -> None:
        self.bytes_left -= count
        if self.bytes_left < 0:
            raise OverLimit(f"unpacks to over {MAX_BYTES // 2**20} MiB; check its parts one at a time")


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise OverLimit(f"nests over {MAX_DEPTH} levels deep; flatten it")
