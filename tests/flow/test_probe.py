"""What the probe says of the credentials in the kubeconfig's secret."""

import base64
import json
from datetime import UTC, datetime

import pytest

from node_labeler.flow.launch.events import PROBE_EVENT
from node_labeler_cli.sandbox.control_plane import encode, kubeconfig

SOON, LATER = datetime(2044, 2, 3, 4, 5, 6, tzinfo=UTC), datetime(2049, 12, 31, 23, 59, 59, tzinfo=UTC)
AFTER_2049 = datetime(2051, 6, 7, 8, 9, 10, tzinfo=UTC)
"""From 2050, a certificate spells its dates in another way."""


def jwt(**claims):
    parts = [b'{"alg":"RS256"}', json.dumps(claims).encode(), b"signature"]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


@pytest.mark.parametrize(
    ("token", "certificate_ends", "expected"),
    [
        pytest.param(jwt(exp=int(SOON.timestamp())), None, SOON, id="JWT"),
        pytest.param(None, LATER, LATER, id="certificate"),
        pytest.param(None, AFTER_2049, AFTER_2049, id="certificate after 2049"),
        pytest.param(jwt(exp=int(SOON.timestamp())), LATER, SOON, id="both, the JWT first"),
        pytest.param(jwt(exp=int(LATER.timestamp())), SOON, SOON, id="both, the certificate first"),
        pytest.param("abcdef.0123456789abcdef", None, None, id="opaque token"),
        pytest.param(jwt(sub="node-labeler"), None, None, id="JWT with no end"),
        pytest.param(jwt(exp="never"), None, None, id="JWT with no number"),
    ],
)
def test_the_probe_says_when_the_first_of_the_credentials_expires(
    sandbox, launch, quick_retries, token, certificate_ends, expected
):
    plane, user = sandbox.plane, {"token": token} if token else {}
    if certificate_ends:
        pair = plane.authority.client("node-labeler", "node-labeler", certificate_ends)
        user |= {"client-certificate-data": encode(pair.certificate), "client-key-data": encode(pair.key)}
    parameters = sandbox.off_eks(kubeconfig(plane.url, plane.authority.certificate, user))

    response = launch(PROBE_EVENT, **parameters)

    assert response.raw.get("credentials_expire") == (expected and expected.isoformat())
    # The API server knows none of these tokens. The date matters most when the credentials are refused.
    assert response.reason == ("UpToDate" if certificate_ends else "Unauthorized")


def test_on_eks_the_probe_gives_no_date(launch):
    response = launch(PROBE_EVENT)
    assert (response.reason, "credentials_expire" in response.raw) == ("UpToDate", False)


def test_a_secret_that_cannot_be_read_is_the_probes_result_and_gives_no_date(sandbox, launch):
    response = launch(PROBE_EVENT, **sandbox.off_eks("not a kubeconfig"))
    assert (response.reason, "credentials_expire" in response.raw) == ("Misconfigured", False)
    assert sandbox.aws.count("secretsmanager:GetSecretValue") == 1
