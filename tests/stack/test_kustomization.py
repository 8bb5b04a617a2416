import subprocess

import pytest
import yaml

from node_labeler_cli.assets import MANIFESTS
from node_labeler_cli.sandbox import binaries


def by_kind_and_name(text):
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text)}


@pytest.mark.server
def test_kustomize_gives_the_rbac_and_not_the_gate():
    printed = subprocess.check_output([binaries.find("kubectl"), "kustomize", MANIFESTS], text=True)
    objects = by_kind_and_name(printed)
    assert objects == by_kind_and_name((MANIFESTS / "rbac.yaml").read_text())
    assert {"ClusterRole", "ClusterRoleBinding"} <= {kind for kind, _ in objects}
