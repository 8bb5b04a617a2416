"""Get at text, however it was saved or packed."""

import base64
import email
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress

from node_labeler_cli.check.limits import MAX_LAYERS, FileBudget, OverLimit, Unreadable
from node_labeler_cli.check.tree import PlacedText

GZIP = b"\x1f\x8b"

_LAST_LINE = r"\s++(?![a-z]++(?![\w+/=]))[A-Za-z0-9+/=]++(?!:)"  # A word or a key is not more base64.
_BLOB = re.compile(rf"(?<![\w+/])([A-Za-z0-9+/]{{24,}}+(?:\s++[A-Za-z0-9+/]{{24,}}+)*+)({_LAST_LINE}|=*+)")
_WORDS = re.compile(rb"[\0\s -~]{16}")
_MULTIPART = re.compile(r"(?i)\s*+(?:[\w-]++:.*+\n){0,10}?content-type:\s*+multipart/")


def decode(content: bytes, budget: FileBudget) -> str | None:
    """Return the text with plain line ends, or None if the content is not text."""
    for _ in range(MAX_LAYERS):
        if not content.startswith(GZIP):
            break
        content = _gunzip(content, budget)
    else:
        raise OverLimit(f"is packed over {MAX_LAYERS} layers deep; unpack it first")
    if (encoding := encoding_of(content)) is None:
        return None
    # A stray byte can only be in a comment or a value: a label's key is ASCII.
    text = content.decode(encoding, "replace").replace("\ufeff", "").rstrip("\x1a\0")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(content: bytes) -> str | None:
    # YAML and JSON share this rule. A statistical guess can take plain ASCII for UTF-16, and hide every key.
    encoding = json.detect_encoding(content)
    return None if "\0" in content[:4096].decode(encoding, "ignore").rstrip("\0") else encoding


def base64_blobs(text: PlacedText) -> Iterator[tuple[int, int, bytes]]:
    """Yield where base64 stands and what it holds, if that has words or is gzip, unlike a key or a digest."""
    for found in _BLOB.finditer(text.value):
        # A short word after the long lines may be their last line, or the next word of a script.
        for candidate in (found[0], found[1]):
            with suppress(ValueError):
                content = base64.b64decode("".join(candidate.split()), validate=True)
                if content.startswith(GZIP) or _WORDS.search(content):
                    yield found.start(), found.start() + len(candidate), content
                    break


def has_blob(value: str) -> bool:
    return bool(_BLOB.search(value))


def mime_parts(text: PlacedText, budget: FileBudget) -> list[tuple[int, int, bytes]]:
    """Return the place and content of each part of a multipart message. Any other text has no parts."""
    if not _MULTIPART.match(text.value):
        return []
    if text.value.lower().count("multipart/") > MAX_LAYERS:
        raise OverLimit(f"has over {MAX_LAYERS} MIME messages in one; unpack it first")
    budget.spend_values(20 * text.value.count("\n--"))
    message = email.message_from_string(text.value.lstrip())
    parts, position = [], 0
    for part in message.walk() if message.is_multipart() else ():
        if isinstance(raw := part.get_payload(), str):
            start = max(text.value.find(raw, position), position)
            position = start + len(raw)
            encoded = str(part.get("content-transfer-encoding", "")).lower() in {"base64", "quoted-printable"}
            content = (
                part.get_payload(decode=True) if encoded and raw.isascii() else raw.encode(errors="replace")
            )
            parts.append((start, position, content if isinstance(content, bytes) else b""))
    return parts


def _gunzip(content: bytes, budget: FileBudget) -> bytes:
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(content)).read(budget.bytes_left + 1)
    except (OSError, EOFError, zlib.error):
        raise Unreadable("its gzip data is damaged or cut short") from None
    budget.spend_bytes(len(unpacked))
    return unpacked
