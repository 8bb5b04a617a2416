"""What the operator asked `install` for, checked before any call is made."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from urllib.parse import urlsplit

from node_labeler_cli.errors import CannotRun
from node_labeler_cli.install.template import broken_constraint, parameter_defaults


@dataclass(frozen=True, kw_only=True)
class InstallRequest:
    parameters: Mapping[str, str]
    """The values of --set."""
    addresses: Sequence[str]
    """The e-mail addresses of --notify."""
    server: str | None
    applies_rbac: bool


def parse_request(
    *, assignments: Sequence[str], addresses: Sequence[str], server: str | None, applies_rbac: bool
) -> InstallRequest:
    parameters: dict[str, str] = {}
    for assignment in assignments:
        name, value = _parse_assignment(assignment)
        if parameters.setdefault(name, value) != value:
            raise CannotRun(f"--set gives {name} two values. Keep one.")
    for address in addresses:
        if not re.fullmatch(r"[^@\s,]+@[^@\s,]+\.[^@\s,]+", address):
            raise CannotRun(
                f"--notify: {address!a} is not an e-mail address. Repeat the flag for each one. For a "
                "pager's URL, install first, and give the topic that it prints to aws sns subscribe."
            )
    if server is not None and not _is_server_url(server):
        raise CannotRun("--server is not a URL such as https://10.0.0.10:6443. Give one with no user name.")
    return InstallRequest(
        parameters=parameters, addresses=addresses, server=server, applies_rbac=applies_rbac
    )


def _parse_assignment(assignment: str) -> tuple[str, str]:
    """No message quotes a value, since someone may paste a kubeconfig where its secret's name belongs."""
    name, equals, value = assignment.partition("=")
    if not equals or not re.fullmatch(r"[\w-]+", name):
        raise CannotRun("--set takes NAME=VALUE, such as --set WaitSeconds=120.")
    known = {each.lower(): each for each in parameter_defaults()}
    if name not in known.values():
        if near := get_close_matches(name.lower(), known, n=1):
            advice = f"Did you mean {known[near[0]]}?"
        else:
            advice = f"There are: {', '.join(known.values())}."
        raise CannotRun(f"--set: the stack has no parameter {name}. {advice}")
    if name == "ClusterName":
        raise CannotRun("--set cannot change ClusterName. Name the cluster with --cluster.")
    if constraint := broken_constraint(name, value):
        raise CannotRun(f"--set: {name} {constraint}.")
    return name, value


def _is_server_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme == "https" and bool(url.hostname) and url.port != 0 and "@" not in url.netloc
    except ValueError:
        return False
