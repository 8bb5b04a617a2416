"""Choose the package index. pip reads its own settings, but someone who installed with uv may have none."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

from node_labeler_cli.errors import CannotRun


def pip_environment() -> dict[str, str]:
    """Return this process's environment, with uv's indexes for each setting that pip does not have."""
    default, extra = _uv_indexes()
    wanted = {"index-url": default, "extra-index-url": " ".join(extra)}
    environment = dict(os.environ)
    if any(wanted.values()):
        configured = _pip_settings()
        for setting, value in wanted.items():
            # A URL may hold a password, so it travels in the environment and never on a command line.
            if value and setting not in configured:
                environment[f"PIP_{setting.upper().replace('-', '_')}"] = value
    return environment


def _pip_settings() -> set[str]:
    command = [sys.executable, "-P", "-m", "pip", "config", "list"]
    listed = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    settings = set()
    for row in listed.splitlines():  # A row looks like global.index-url='...'.
        section, _, setting = row.partition("=")[0].partition(".")
        if section in {":env:", "global", "install"}:
            settings.add(setting)
    return settings


def _uv_indexes() -> tuple[str, list[str]]:
    """Return the default index and the others, from uv's variables and then from its files."""
    defaults = [_url(os.environ.get(name, "")) for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL")]
    extra = []
    for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL"):
        extra += [_url(index) for index in os.environ.get(name, "").split()]
    for path in filter(os.path.isfile, _uv_files()):
        try:
            settings = tomllib.loads(path.read_text(encoding="utf-8"))
            for index in settings.get("index", []):
                if index.get("explicit"):
                    continue  # uv uses it only for the packages that name it.
                if index.get("default"):
                    defaults.append(index["url"])
                else:
                    extra.append(index["url"])
            for table in (settings, settings.get("pip", {})):
                defaults.append(table.get("index-url", ""))
                extra += table.get("extra-index-url", [])
        except (OSError, ValueError, LookupError, AttributeError, TypeError) as error:
            raise CannotRun(
                f"Could not read the package index from {path}: {error}. Fix it, or set UV_NO_CONFIG=1."
            ) from None
    return next(filter(None, defaults), ""), extra


def _uv_files() -> list[Path]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [Path(chosen)]
    if os.environ.get("UV_NO_CONFIG", "").lower() in {"1", "true"}:
        return []
    user = os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or Path.home() / ".config"
    return [Path(user, "uv", "uv.toml"), Path("/etc/uv/uv.toml")]


def _url(index: str) -> str:
    """uv lets a variable name its index, as in company=https://example.com/simple."""
    name, equals, url = index.partition("=")
    return url if equals and "/" not in name else index
