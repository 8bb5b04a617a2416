"""Fail if a tree has lost something that the last release offered."""

import argparse
import sys
import tomllib
from pathlib import Path

from node_labeler_release import record
from node_labeler_release.commands import read_script
from node_labeler_release.losses import losses
from node_labeler_release.python import read_declared, read_released
from node_labeler_release.stack import read_template
from node_labeler_release.terraform import read_modules


def read_tree(root: Path, released: record.Interface) -> tuple[record.Interface, record.Interface]:
    """Return what the tree declares public, and what it has of the released Python names."""
    project = tomllib.loads((root / "pyproject.toml").read_text())
    folders = [root / each for each in project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]]
    sys.path[:0] = [str(folder.parent) for folder in folders]
    packages = [folder.name for folder in folders]
    declared = read_declared(packages) | read_template(root / "template.yaml") | read_modules(root)
    for name, entry_point in project["project"].get("scripts", {}).items():
        declared |= read_script(name, entry_point)
    return declared, read_released(packages, released)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m node_labeler_release", description=__doc__)
    parser.add_argument("record", type=Path, help="the record of the last release")
    parser.add_argument("--root", type=Path, default=Path(), help="the tree to read (default: this folder)")
    parser.add_argument(
        "--write", action="store_true", help="if nothing is lost, add what the tree declares public"
    )
    given = parser.parse_args(arguments)
    try:
        released = {} if given.write and not given.record.exists() else record.loads(given.record.read_text())
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {given.record}: {error}. Restore it from the repository.")

    declared, kept = read_tree(given.root.resolve(), released)
    if lost := list(losses(released, declared | kept)):
        print(*lost, sep="\n", file=sys.stderr)
        print(
            f"\nUsers of the last release rely on these, as {given.record} records. Put each one back. "
            "CONTRIBUTING.md says how to keep the old path of a name that has moved.",
            file=sys.stderr,
        )
        return 1
    if given.write:
        for section, names in declared.items():
            released.setdefault(section, {}).update(names)
        given.record.write_text(record.dumps(released))
    print(f"All {sum(map(len, released.values()))} released names are kept.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
