"""End each file with its own checksum, so that a later run can tell that it is ours and unchanged."""

import hashlib


def _seal(body: bytes) -> bytes:
    return f"# Made by node-labeler package. sha256:{hashlib.sha256(body).hexdigest()}\n".encode()


LENGTH = len(_seal(b""))


def sealed(body: bytes) -> bytes:
    return body + _seal(body)


def is_sealed(data: bytes) -> bool:
    return data[-LENGTH:] == _seal(data[:-LENGTH])
