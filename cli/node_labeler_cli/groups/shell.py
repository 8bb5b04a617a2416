"""Write commands for the operator to run. Names from outside stay text in them. No I/O."""

import json
import shlex
from collections.abc import Mapping

from botocore import xform_name

from node_labeler_cli.options import Where


def shell_word(value: object) -> str:
    """Quote a value as one word. A list becomes JSON, with one item on each line."""
    if isinstance(value, list):
        rows = [f"    {json.dumps(item)}" for item in value]
        return shlex.quote("[\n" + ",\n".join(rows) + "]")
    text = str(value)
    if text.isprintable():
        return shlex.quote(text)
    octal = "".join(f"\\{byte:03o}" for byte in text.encode())
    return f"\"$(printf '{octal}')\""


def aws_flags(arguments: Mapping[str, object]) -> list[str]:
    """Turn the arguments of an API call into the AWS CLI's flags."""
    # With = between flag and value, a name that starts with a dash is still a value.
    return [f"--{xform_name(name, '-')}={shell_word(value)}" for name, value in arguments.items()]


def scope_flags(where: Where) -> list[str]:
    """Return the flags that point the AWS CLI at the account and region that this command uses."""
    scope = {}
    if where.profile:
        scope["Profile"] = where.profile
    if where.region:
        scope["Region"] = where.region
    return aws_flags(scope)


def apply_command(where: Where, cluster: str, *groups: str) -> str:
    """Return the command that approves these groups' losses, connecting as this one did."""
    selection = [f"--cluster {shell_word(cluster)}"]
    selection += [f"--group {shell_word(group)}" for group in groups]
    return " ".join(["node-labeler apply", *selection, *_connection_flags(where)])


def command_for(where: Where, name: str, *flags: str) -> str:
    """Return one of our commands for the same cluster, connecting as this one did."""
    cluster = f"--cluster {shell_word(where.cluster)}"
    return " ".join([f"node-labeler {name}", cluster, *_connection_flags(where), *flags])


def enroll_command(where: Where, cluster: str, group: str, *flags: str) -> str:
    """Return the command that enrols a group, connecting as this one did."""
    options = [f"--cluster {shell_word(cluster)}", *_connection_flags(where), *flags]
    if group.startswith("-"):
        words = [*options, "--", shell_word(group)]
    else:
        words = [shell_word(group), *options]
    return " ".join(["node-labeler enroll", *words])


def _connection_flags(where: Where) -> list[str]:
    values = {
        "--stack": where.stack,
        "--profile": where.profile,
        "--region": where.region,
        "--kubeconfig": where.kubeconfig,
        "--context": where.context,
        "--vpc-id": where.vpc_id,
    }
    words = []
    for flag, value in values.items():
        if value:
            words.append(f"{flag} {shell_word(value)}")
    if where.read_cluster_tags is True:
        words.append("--read-cluster-tags")
    elif where.read_cluster_tags is False:
        words.append("--no-read-cluster-tags")
    return words
