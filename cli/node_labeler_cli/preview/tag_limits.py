"""What AWS accepts as a resource's tags."""

import re
from collections.abc import Collection, Iterator, Mapping

from node_labeler.model import Owner
from node_labeler.reasons import printable

MAX_TAGS = 50
MAX_KEY = 128
MAX_VALUE = 256
RESERVED = "aws:"

_NOT_FOR_EKS = re.compile(r"[^\w +=.:/@-]")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def refusals(owner: Owner, edit: Mapping[str, str | None], keys_after: Collection[str]) -> Iterator[str]:
    """Give each reason that AWS would refuse this edit, with its fix. None deletes a tag."""
    for key, value in edit.items():
        if problem := _problem(owner, key, value or ""):
            yield f"The tag {printable(key, MAX_KEY)!a} {problem}"
    if (total := sum(not key.startswith(RESERVED) for key in keys_after)) > MAX_TAGS:
        yield f"There would be {total} tags, and AWS allows {MAX_TAGS}. Delete or merge some."


def _problem(owner: Owner, key: str, value: str) -> str | None:
    if key.lower().startswith(RESERVED):
        return f"starts with {RESERVED}, which AWS keeps for itself. Choose another key."
    if len(key) > MAX_KEY:
        return f"has a key of {len(key):,} characters, and AWS allows {MAX_KEY}. Shorten it."
    if len(value) > MAX_VALUE:
        return (
            f"has a value of {len(value):,} characters, and AWS allows {MAX_VALUE}. "
            "Move some items to a tag with a suffix, such as node-labeler:labels:2."
        )
    if owner in {Owner.CLUSTER, Owner.NODEGROUP} and (bad := _NOT_FOR_EKS.search(key + value)):
        return (
            f"holds {bad[0]!a}, which EKS and Secrets Manager refuse. "
            "Use letters, digits, spaces and + - = . _ : / @, and separate items with spaces."
        )
    if owner is Owner.GROUP and (bad := _NOT_XML.search(key + value)):
        return f"holds {bad[0]!a}, which Auto Scaling refuses. Remove that character."
    return None
