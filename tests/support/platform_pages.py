"""Read the marked examples in docs/platforms, so that the tests run what the pages show.

A page holds only what differs on its platform. The rest comes from the README and the hook's guide.
"""

import re
import shlex

import yaml

from doc_examples import examples, marked
from node_labeler.aws.hooks import LAUNCHING
from node_labeler.settings import default_name
from node_labeler_cli.assets import ROOT
from node_labeler_cli.install.secret import secret_name
from node_labeler_cli.sandbox.account import CLUSTER
from node_labeler_cli.sandbox.sandbox import SECRET


class Page:
    def __init__(self, name):
        self._text = (ROOT / "docs" / "platforms" / f"{name}.md").read_text()

    def blocks(self, name):
        return examples(self._text, name)

    @property
    def documents(self):
        return [document for block in self.blocks("config") for document in yaml.safe_load_all(block)]

    @property
    def tags(self):
        """What its create-or-update-tags command sets."""
        return dict(re.findall(r'Key=([^,]+),Value=([^"]*)"', self._commands))

    @property
    def source_tags(self):
        """What its tag-resource command sets on a cluster, a node group or a secret."""
        (words,) = map(shlex.split, re.findall(r"tag-resource .* --tags (.*)", self._tagging))
        if words[0].startswith("Key="):
            return dict(word.removeprefix("Key=").split(",Value=") for word in words)
        return dict(pair.split("=", 1) for pair in words[0].split(","))

    @property
    def tagging_script(self):
        """Its tag-resource command and the look-up before it, with the sandbox's names for things."""
        lines = re.findall(
            r"^(?:(?:ARN|CLUSTER|NODE_GROUP)=|aws \w+ tag-resource ).*\n", self._tagging, re.MULTILINE
        )
        return "".join(lines).replace(secret_name("prod"), SECRET).replace(" prod ", f" {CLUSTER} ")

    @property
    def parameters(self):
        """What its install command sets."""
        return dict(re.findall(r"--set (\w+)=(\S+)", self.install_command))

    @property
    def install_command(self):
        commands = self._own_or("node-labeler install", "README.md", "install")
        (command,) = re.findall(r"node-labeler install .*", commands)
        return command

    def hook(self, group):
        """Do as its put-lifecycle-hook command does."""
        commands = self._own_or("put-lifecycle-hook", "docs/guides/hook.md", "enrol")
        (command,) = re.findall(r"put-lifecycle-hook (.*)", commands)
        flags = dict(re.findall(r"--(\S+) +(\S+)", command))
        add_hook(
            group,
            flags["lifecycle-hook-name"],
            flags["lifecycle-transition"],
            int(flags["heartbeat-timeout"]),
            flags["default-result"],
        )

    @property
    def _tagging(self):
        return self._own_or("tag-resource", "README.md", "one-tag")

    def _own_or(self, command, page, name):
        own = self._commands
        return own if command in own else "".join(marked(page, name)).replace("\\\n", "")

    @property
    def _commands(self):
        return "".join(self.blocks("commands")).replace("\\\n", "")


def add_hook(group, name, transition, seconds, default):
    """The pages' cluster is prod, so the hook goes on under the sandbox's name for it."""
    assert (name, transition) == (default_name("prod"), LAUNCHING)
    group.hook(timeout=seconds, default=default)
