import pytest

from node_labeler_cli.sandbox.account import HOOK
from platform_pages import Page

PAGE = Page("managed-node-groups")
EKS_HOOK = "Launch-LC-Hook"
STACK = PAGE.parameters


def managed_group(sandbox, tags=PAGE.source_tags):
    """The taint is the node group's own, and no tag repeats it."""
    group = sandbox.node_group("gpu", tags, taints=["dedicated=gpu:NoSchedule"], hooked=False).group
    group.hook(EKS_HOOK, timeout=1800, default="CONTINUE")
    return group


def boot(group):
    (config,) = PAGE.documents
    (flag,) = config["spec"]["kubelet"]["flags"]
    instance = group.launch()
    assert instance.register(taints=[flag.removeprefix("--register-with-taints=")]).gated
    return instance


def hooks_answered(sandbox):
    return {
        call.params.get("LifecycleHookName") for call in sandbox.aws.calls if "LifecycleAction" in call.action
    }


@pytest.mark.parametrize("by", ["launch", "sweep"])
def test_the_taint_replaces_the_gate_and_the_hook_of_eks_is_left_alone(sandbox, launch, sweep, by):
    group = managed_group(sandbox)
    PAGE.hook(group)
    instance = boot(group)

    if by == "launch":
        assert sorted(launch(event, **STACK).reason for event in instance.events) == ["Ignored", "Labeled"]
    else:
        assert sweep(**STACK).reasons == {instance.id: "Labeled"}

    assert (instance.node.roles, instance.node.taints) == ({"gpu"}, {"dedicated=gpu:NoSchedule"})
    assert sandbox.cluster.audit().count("patch nodes") == 2  # The first is the dry run.
    assert (hooks_answered(sandbox), instance.state) == ({HOOK}, "Pending:Wait")

    sandbox.aws.client("autoscaling").complete_lifecycle_action(
        AutoScalingGroupName=group.name,
        LifecycleHookName=EKS_HOOK,
        InstanceId=instance.id,
        LifecycleActionResult="CONTINUE",
    )
    assert instance.state == "InService"


def test_a_held_instance_gets_heartbeats_on_our_hook_only(sandbox, sweep):
    group = managed_group(sandbox, {"node-labeler:taints": "dedicated=gpu"})
    PAGE.hook(group)
    instance = boot(group)

    assert sweep(**STACK).reasons == {instance.id: "InvalidTags"}
    assert (hooks_answered(sandbox), instance.node.gated) == ({HOOK}, True)


def test_without_our_hook_the_sweep_lifts_the_gate_and_answers_no_hook(sandbox, sweep):
    instance = boot(managed_group(sandbox))

    assert sweep(**STACK).reasons == {instance.id: "Labeled"}
    assert instance.node.taints == {"dedicated=gpu:NoSchedule"}
    assert (hooks_answered(sandbox), instance.state) == (set(), "Pending:Wait")
