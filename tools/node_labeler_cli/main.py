"""The command line. Each command imports what it needs, so that --help stays quick."""

import typer

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Role labels and taints for autoscaled Kubernetes nodes, from AWS tags."""


@app.command()
def demo() -> None:
    """Watch instances get labelled, offline, against a real Kubernetes API server."""
    from node_labeler_cli.demo import run_demo

    raise typer.Exit(run_demo())
