import random
import subprocess

import pytest

from node_labeler_cli.check.rule import kubelet_refuses
from node_labeler_cli.sandbox import binaries

DOMAINS = [
    "kubernetes.io",
    "k8s.io",
    "x-k8s.io",
    "notkubernetes.io",
    "kubernetes.io.example.com",
    "example.com",
]
SUBDOMAINS = ["", "", "node.", "kubelet.", "a.node.", "xnode.", "beta.", "topology.", "failure-domain.beta."]
SUBDOMAINS += ["node-role.", "node-restriction.", "a.kubelet.", "node.a."]
NAMES = ["hostname", "os", "arch", "instance-type", "zone", "region", "role", "Zone", "worker"]


@pytest.mark.server
def test_the_rule_agrees_with_the_real_kubelet(tmp_path):
    keys = [f"{sub}{domain}/{name}" for sub in SUBDOMAINS for domain in DOMAINS for name in NAMES]
    keys = {*random.Random(0).sample(keys, 300), *(key for key in keys if ".kubernetes.io/" in f".{key}")}
    keys |= {"kubernetes.io", "node-role.kubernetes.io", "plain"}
    # It names every label that it refuses, and exits before it starts anything.
    command = [binaries.find("kubelet"), "--node-labels=" + ",".join(f"{key}=v" for key in sorted(keys))]
    done = subprocess.run([*command, f"--root-dir={tmp_path}"], capture_output=True, text=True, timeout=60)
    refused = set(
        done.stderr.partition("labels specified with --node-labels: [")[2].partition("]")[0].split()
    )

    assert refused == set(filter(kubelet_refuses, keys))
    assert 50 < len(refused) < len(keys) - 150
