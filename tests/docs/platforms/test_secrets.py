import json

import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.control_plane import encode, kubeconfig

CANARY = "canary-7f3a9c"


def with_user(user):
    return lambda plane: kubeconfig(plane.url, plane.authority.certificate, user)


def with_cluster(fields):
    def make(plane):
        config = json.loads(kubeconfig(plane.url, None, {"token": CANARY}))
        config["clusters"][0]["cluster"] |= fields
        return json.dumps(config)

    return make


def mismatched_key(plane):
    one, other = (plane.authority.client("lambda", "node-labeler") for _ in range(2))
    user = {"client-certificate-data": encode(one.certificate), "client-key-data": encode(other.key)}
    return with_user(user | {"token": CANARY})(plane)


WRONG = {
    "a bare token": (lambda plane: CANARY, "is not a kubeconfig"),
    "a key-value secret": (lambda plane: json.dumps({"kubeconfig": CANARY}), "is not a kubeconfig"),
    "broken YAML": (lambda plane: f'clusters: [\nusers:\n\t- token: "{CANARY}', "is not a kubeconfig"),
    "exec": (with_user({"exec": {"command": CANARY}}), "uses exec"),
    "auth-provider": (with_user({"auth-provider": {"name": CANARY}}), "uses an auth-provider"),
    "no verification": (with_cluster({"insecure-skip-tls-verify": True}), "sets insecure-skip-tls-verify"),
    "CA path": (with_cluster({"certificate-authority": f"/{CANARY}"}), "file path in certificate-authority"),
    "certificate path": (with_user({"client-certificate": f"/{CANARY}"}), "file path in client-certificate"),
    "key path": (with_user({"client-key": f"/{CANARY}"}), "file path in client-key"),
    "token path": (with_user({"tokenFile": f"/{CANARY}"}), "file path in tokenFile"),
    "bad base64": (with_user({"client-key-data": f"{CANARY}!"}), "client-key-data that is not base64"),
    "CA not PEM": (with_cluster({"certificate-authority-data": encode(CANARY)}), "not a PEM certificate"),
    "SOCKS proxy": (with_cluster({"proxy-url": f"socks5://{CANARY}:1080"}), "no usable URL in proxy-url"),
    "plain HTTP": (with_cluster({"server": f"http://{CANARY}"}), "no usable URL in server"),
    "mismatched key": (mismatched_key, "not a matching PEM pair"),
}


def refusal(sandbox, group, parameters):
    """The message of a launch that is refused, and all that it returned or printed."""
    instance = group.launch()
    before = instance.register()
    function = sandbox.process("launch", WaitSeconds=0, **parameters)

    response = function(instance.event)

    assert (response.reason, instance.state, instance.node) == ("Misconfigured", "Pending:Wait", before)
    assert [line["reason"] for line in function.logs] == ["Misconfigured"]
    return response.message, json.dumps(response.raw) + "".join(function.output)


def test_a_missing_secret_is_named_and_holds_the_instance(sandbox, gpu):
    message, _ = refusal(sandbox, gpu, {"KubeconfigSecret": "absent", "VpcId": sandbox.aws.vpc_id})
    assert "The secret absent does not exist" in message


def test_a_secret_under_a_key_that_the_role_may_not_use_names_the_key_policy(sandbox, gpu):
    sandbox.aws.intercept(
        "secretsmanager:*", faults.aws_error("AccessDeniedException", "Access to KMS is not allowed")
    )
    assert "kms:Decrypt" in refusal(sandbox, gpu, sandbox.off_eks())[0]


@pytest.mark.parametrize(("make", "cause"), WRONG.values(), ids=WRONG)
def test_a_wrong_secret_is_explained_without_being_shown_and_holds_the_instance(sandbox, gpu, make, cause):
    message, shown = refusal(sandbox, gpu, sandbox.off_eks(make(sandbox.plane)))

    assert cause in message
    traces = [CANARY, encode(CANARY), "-----BEGIN", encode("-----BEGIN")[:12]]
    assert [trace for trace in traces if trace in shown] == []
