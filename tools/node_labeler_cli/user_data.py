"""Look inside user data, however it is packed."""

import email
import gzip
from collections.abc import Iterator


def mentions(content: bytes, word: str) -> bool:
    """Whether any line but a comment has the word."""
    lines = (line for text in _texts(content) for line in text.splitlines())
    return any(word in line and not line.lstrip().startswith("#") for line in lines)


def _texts(content: bytes) -> Iterator[str]:
    if content.startswith(b"\x1f\x8b"):
        content = gzip.decompress(content)
    message = email.message_from_bytes(content)
    if not message.is_multipart():
        yield content.decode(errors="replace")
        return
    for part in message.walk():
        if isinstance(payload := part.get_payload(decode=True), bytes):
            yield from _texts(payload)
