"""The real AWS CLI reads each page's tags as the other tests here do."""

import pytest

from node_labeler_cli.sandbox.account import CLUSTER
from platform_pages import Page


@pytest.mark.parametrize("name", ["managed-node-groups", "eksctl", "karpenter", "auto-mode-and-hybrid-nodes"])
def test_the_page_tags_the_cluster(sandbox, shell, name):
    shell(Page(name).tagging_script)
    cluster = sandbox.aws.client("eks").describe_cluster(name=CLUSTER)["cluster"]
    assert cluster["tags"] == Page(name).source_tags


@pytest.mark.parametrize("name", ["cluster-api", "k3s-rke2-kubeadm"])
def test_the_page_tags_the_secret(sandbox, shell, name):
    secret = sandbox.off_eks()["KubeconfigSecret"]
    shell(Page(name).tagging_script)
    tags = sandbox.aws.client("secretsmanager").describe_secret(SecretId=secret)["Tags"]
    assert {tag["Key"]: tag["Value"] for tag in tags} == Page(name).source_tags
