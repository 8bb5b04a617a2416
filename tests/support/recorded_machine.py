"""The instance or host of a recorded Node, with the tags that each of its sources had."""

from functools import partial

from node_labeler_cli.sandbox.cluster import GATE_TAINT


class Machine:
    def __init__(self, sandbox, scene):
        self._cluster, self.group, self.instance = sandbox.cluster, None, None
        untag = {"cluster_tags": sandbox.untag_cluster}
        if "cluster_tags" in scene:
            sandbox.tag_cluster(scene["cluster_tags"])
        if "node_group_tags" in scene:
            managed = sandbox.node_group("pool", scene["node_group_tags"])
            self.group, untag["node_group_tags"] = managed.group, managed.untag
        elif scene.get("group_tags"):
            self.group = sandbox.group("pool", scene["group_tags"])
            untag["group_tags"] = self.group.untag
        if "host" not in scene:
            self.instance = (self.group.launch if self.group else sandbox.instance)(profile=scene["profile"])
            self.instance.tag(scene.get("instance_tags", {}))
            untag = {"instance_tags": self.instance.untag, **untag}
        self.name = scene.get("host") or self.instance.node_name
        self.deletions = [(key, partial(untag[each], key)) for each in untag for key in scene.get(each, {})]
        """Each tag's key, and a function that deletes the tag."""

    @property
    def node(self):
        return self._cluster.node(self.name)

    def register(self, labels=None, taints=(), gated=False):
        if self.instance:
            self.instance.register(labels=labels, taints=taints, gated=gated)
        else:
            self._cluster.register(self.name, labels=labels, taints=[*taints, *[GATE_TAINT] * gated])
