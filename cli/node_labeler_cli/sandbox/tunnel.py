"""Carry loopback ports into a Lambda container, through Unix sockets in the function's folder.

`sam local invoke` gives the container a network of its own even under --docker-network host, and the
sandbox listens on loopback alone. This file is copied beside the handler: standard library only.
"""

import socket
import threading
from contextlib import suppress
from pathlib import Path

Address = str | tuple[str, int]


def offer(port: int, folder: Path) -> socket.socket:
    """Offer a port to the container. This runs on the host. Close the result to end the offer."""
    path = folder / f"{port}.sock"
    listener = _relay(str(path), ("127.0.0.1", port))
    path.chmod(0o666)  # The container's user is not ours.
    return listener


def take_offers(folder: Path) -> None:
    """Serve the ports that the host has offered. This runs in the container."""
    for path in folder.glob("*.sock"):
        _relay(("127.0.0.1", int(path.stem)), str(path))


def _relay(here: Address, there: Address) -> socket.socket:
    listener = _socket(here)
    listener.bind(here)
    listener.listen()

    def accept() -> None:
        with suppress(OSError):
            while True:
                near, far = listener.accept()[0], _socket(there)
                far.connect(there)
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=_pump, args=ends, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return listener


def _socket(address: Address) -> socket.socket:
    return socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
