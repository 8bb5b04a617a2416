"""Read the examples in docs/platforms, so that the tests run what the pages show."""

import re

import yaml

from node_labeler.aws.hooks import LAUNCHING
from node_labeler.settings import default_name
from node_labeler_assets import ROOT


class Page:
    def __init__(self, name):
        self._text = (ROOT / "docs" / "platforms" / f"{name}.md").read_text()

    def blocks(self, language):
        return re.findall(rf"^```{language}\n(.*?)^```$", self._text, re.DOTALL | re.MULTILINE)

    @property
    def documents(self):
        return [document for block in self.blocks("yaml") for document in yaml.safe_load_all(block)]

    @property
    def tags(self):
        """What its create-or-update-tags command sets."""
        return dict(re.findall(r'Key=([^,]+),Value=([^"]*)"', self._commands))

    @property
    def parameters(self):
        """What its sam deploy command sets, less the cluster's name."""
        (overrides,) = re.findall(r"--parameter-overrides ClusterName=prod (.*)", self._commands)
        return dict(pair.split("=") for pair in overrides.split())

    def hook(self, group):
        """Do as its put-lifecycle-hook command does."""
        (command,) = re.findall(r"put-lifecycle-hook (.*)", self._commands)
        flags = dict(re.findall(r"--(\S+) +(\S+)", command))
        add_hook(
            group,
            flags["lifecycle-hook-name"],
            flags["lifecycle-transition"],
            int(flags["heartbeat-timeout"]),
            flags["default-result"],
        )

    @property
    def _commands(self):
        return "".join(self.blocks("sh")).replace("\\\n", "")


def add_hook(group, name, transition, seconds, default):
    """The pages' cluster is prod, so the hook goes on under the sandbox's name for it."""
    assert (name, transition) == (default_name("prod"), LAUNCHING)
    group.hook(timeout=seconds, default=default)
