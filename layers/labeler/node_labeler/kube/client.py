"""Build the `kubernetes` package's ApiClient for an `Access`."""

import ssl
import tempfile
from pathlib import Path

from kubernetes.client.api_client import ApiClient
from kubernetes.client.configuration import Configuration
from urllib3.util import Retry

from node_labeler.model import Access
from node_labeler.reasons import Failure, Reason
from node_labeler.timing import CONNECTIONS


def make_client(access: Access) -> ApiClient:
    configuration = Configuration(
        host=access.server,
        verify_ssl=access.verify,
        tls_server_name=access.server_name,
        proxy=access.proxy,
        connection_pool_maxsize=CONNECTIONS,
        retries=Retry(total=False, redirect=False, raise_on_redirect=False),
    )
    client = ApiClient(configuration)
    client.rest_client.pool_manager.connection_pool_kw["ssl_context"] = _tls(access)
    return client


def _tls(access: Access) -> ssl.SSLContext:
    # From Python 3.13 the default context adds VERIFY_X509_STRICT, which refuses the certificates of older
    # clusters for lacking an Authority Key Identifier. This one still verifies the chain and the host name.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not access.verify:
        context.check_hostname = False
    try:
        if access.ca:
            context.load_verify_locations(cadata=access.ca)
        else:
            context.load_default_certs()
    except (ssl.SSLError, TypeError, ValueError):
        raise _unusable(access, "certificate authority is not a PEM certificate") from None
    if access.client_pem:
        # ssl reads a key only from a file, so it is on disk for just as long as that takes.
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "client.pem")
            path.write_text(access.client_pem)
            try:
                context.load_cert_chain(path, password="")
            except ssl.SSLError:
                raise _unusable(access, "client certificate and key are not a matching PEM pair") from None
    return context


def _unusable(access: Access, problem: str) -> Failure:
    fix = "Make the kubeconfig again with kubectl config view --minify --flatten."
    return Failure(Reason.MISCONFIGURED, f"For {access.server}, the {problem}. {fix}")
