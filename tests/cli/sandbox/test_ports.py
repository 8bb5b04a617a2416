"""Sandboxes run side by side, so none may be given another's ports."""

import socket

import pytest

from node_labeler_cli.sandbox import SandboxError, processes


def test_a_port_is_given_out_once_even_while_nothing_listens_on_it(monkeypatch):
    (port,) = processes.free_ports(1)
    socket.create_server(("127.0.0.1", port)).close()
    monkeypatch.setattr(processes, "_PORTS", [port])
    with pytest.raises(SandboxError, match="are free"):
        processes.free_ports(1)


def test_a_port_that_another_program_listens_on_is_not_given_out(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        monkeypatch.setattr(processes, "_PORTS", [other.getsockname()[1]])
        with pytest.raises(SandboxError, match="are free"):
            processes.free_ports(1)
