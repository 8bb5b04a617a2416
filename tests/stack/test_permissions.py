import pytest
import yaml

from node_labeler_cli.assets import MANIFESTS
from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.control_plane import kubeconfig
from stack_template import Stack


def granted_verbs():
    roles = [each for each in yaml.safe_load_all((MANIFESTS / "rbac.yaml").read_text()) if "rules" in each]
    rules = [rule for role in roles for rule in role["rules"]]
    return {
        f"{verb} {resource}" for rule in rules for verb in rule["verbs"] for resource in rule["resources"]
    }


@pytest.mark.parametrize("read_cluster_tags", ["true", "false"])
@pytest.mark.parametrize("on_eks", [True, False])
def test_the_functions_use_every_right_they_have_and_no_other(
    sandbox, cluster, gpu, launch, sweep, on_eks, read_cluster_tags
):
    proxy, parameters = sandbox.proxy(), {}
    if not on_eks:
        parameters = sandbox.off_eks(
            kubeconfig(proxy.url, proxy.authority.certificate, {"token": sandbox.plane.labeler_token})
        )
    parameters["ReadClusterTags"] = read_cluster_tags
    sandbox.node_group("managed").launch().register()
    instance = gpu.launch()
    proxy.intercept("watch nodes", faults.first(instance.register), times=1)
    proxy.intercept(
        "patch nodes", faults.first(lambda: cluster.label(instance.node_name, {"a": "b"})), times=1
    )
    launch(instance.event, WaitSeconds=60, **parameters)
    gpu.launch(into_pool=True)
    sandbox.group("typo", roles="!").launch()
    sweep(**parameters)

    assert {call.action for call in sandbox.aws.calls} == Stack(**parameters).actions("labeler")
    assert set(cluster.audit()) == granted_verbs()


EKS = "arn:aws:eks:us-east-1:123456789012"
SECRET = "arn:aws:secretsmanager:us-east-1:123456789012:secret:kubeconfig"


@pytest.mark.parametrize(
    ("secret", "added"),
    [
        ("", ("eks:DescribeNodegroup", f"{EKS}:nodegroup/sandbox/*/*")),
        ("kubeconfig", ("secretsmanager:DescribeSecret", f"{SECRET}-??????")),
        (f"{SECRET}-a1B2c3", ("secretsmanager:DescribeSecret", f"{SECRET}-a1B2c3")),
    ],
)
def test_reading_the_clusters_tags_adds_one_right_on_this_clusters_resources_alone(secret, added):
    def grants(**parameters):
        policies = Stack(KubeconfigSecret=secret, **parameters).resources["Role"]["Policies"]
        return {
            (action, str(each["Resource"]))
            for policy in policies
            for each in policy["PolicyDocument"]["Statement"]
            for action in ([each["Action"]] if isinstance(each["Action"], str) else each["Action"])
        }

    assert grants() - grants(ReadClusterTags="false") == {added}
    assert grants(ReadClusterTags="false") < grants()


def test_the_other_policy_holds_only_what_lambda_itself_needs():
    stack = Stack(BatchLaunches="true", SubnetIds="subnet-1", SecurityGroupIds="sg-1")
    interfaces = ("NetworkInterface", "NetworkInterfaces", "PrivateIpAddresses", "DescribeSubnets")
    actions = stack.actions("lambda")
    assert actions
    assert all(each.startswith(("logs:", "sqs:")) or each.endswith(interfaces) for each in actions)
    role = stack.resources["Role"]
    assert (len(role["Policies"]), "ManagedPolicyArns" in role) == (2, False)
