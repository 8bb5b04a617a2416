"""What `enroll` prints for each tool does no harm there."""

from dataclasses import replace

import pytest
import yaml

from node_labeler.aws.hooks import LAUNCHING
from node_labeler.model import Hook
from node_labeler_cli.groups.enrolment import plan_enrolment
from node_labeler_cli.options import Snippet, Where
from node_labeler_cli.render.snippets.formats import render
from node_labeler_cli.session.groups import GroupDetails

MANAGED = [{"Key": "eks:nodegroup-name", "Value": "web"}]
MIRROR = "k8s.io/cluster-autoscaler/node-template/label/node-role.kubernetes.io/web"


def printed(kind, tags=(), default="CONTINUE"):
    size = {"MinSize": 0, "MaxSize": 1, "AvailabilityZones": ["us-east-1a"]}
    group = GroupDetails({"AutoScalingGroupName": "web", "Tags": list(tags), **size})
    edit = plan_enrolment(group, {"roles": ["web"]}, set(), autoscaler_tags=True, inherited=[])
    edit = replace(edit, hook=Hook("ours", LAUNCHING, 900, default))
    return render(edit, kind, Where("prod", None, None, None), "prod", "us-east-1")


def test_eksctl_gets_no_empty_tag_and_the_command_sets_it_instead():
    text = printed(Snippet.EKSCTL)
    assert yaml.safe_load(text)["nodeGroups"][0]["tags"] == {
        "node-labeler:roles": "web",
        "node-labeler.kept": "+c889fba4",
    }
    assert f'"Key": "{MIRROR}", "Value": ""' in text


@pytest.mark.parametrize("kind", [kind for kind in Snippet if kind is not Snippet.JSON])
def test_a_hook_that_can_end_instances_is_announced_first(kind):
    assert "terminates" in printed(kind, default="ABANDON").splitlines()[0]
    assert "terminates" not in printed(kind)


@pytest.mark.parametrize(("tags", "way"), [((), "refreshPreferences.disable"), (MANAGED, "on the cluster")])
def test_cluster_api_is_warned_of_replaced_nodes_and_given_the_way_round(tags, way):
    before = printed(Snippet.CAPA, tags).partition("apiVersion")[0]
    assert "replace every node" in before
    assert way in before


def test_terraform_shows_the_eks_modules_input_and_output_for_a_self_managed_group():
    text = printed(Snippet.TERRAFORM)
    assert 'module.eks.self_managed_node_groups["KEY"].autoscaling_group_name' in text
    given = text.partition("autoscaling_group_tags = {")[2].partition("}")[0]
    assert all(f'"{key}"' in given for key in ("node-labeler:roles", MIRROR))


def test_terraform_shows_the_autoscaling_modules_input_and_warns_of_its_trigger():
    text = printed(Snippet.TERRAFORM)
    listed = text.partition("autoscaling_group_tags_not_propagate_at_launch = [")[2].partition("]")[0]
    assert all(f'"{key}",' in listed for key in ("node-labeler:roles", MIRROR))
    assert 'triggers = ["tag"]' in text


def test_terraform_shows_the_eks_modules_output_for_a_managed_group_which_needs_no_ignore_changes():
    text = printed(Snippet.TERRAFORM, MANAGED)
    assert 'module.eks.eks_managed_node_groups["KEY"].node_group_autoscaling_group_names[0]' in text
    assert "ignore_changes" not in text
