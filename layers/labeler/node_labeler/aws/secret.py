"""Reach any cluster through a kubeconfig in Secrets Manager."""

from dataclasses import replace
from datetime import timedelta

from boto3 import Session

from node_labeler.aws.cache import Cached
from node_labeler.aws.calls import CONFIG, AwsFailure, call
from node_labeler.aws.kubeconfig import BadKubeconfig, parse_kubeconfig
from node_labeler.model import Access
from node_labeler.reasons import Failure, Reason
from node_labeler.timing import Clock, Deadline

LIFETIME = timedelta(minutes=5)

_PROBLEMS = {
    "ResourceNotFoundException": "does not exist in this region; create it, or correct KubeconfigSecret",
    "InvalidRequestException": "is marked for deletion; restore it",
    "DecryptionFailure": "cannot be decrypted; allow the functions' role kms:Decrypt in its key's policy",
}


class SecretAccess:
    unauthorized_fix = "The credentials in KubeconfigSecret are wrong or have expired; store new ones."

    def __init__(self, session: Session, secret: str, clock: Clock) -> None:
        self._secret = secret
        self._client = session.client("secretsmanager", config=CONFIG)
        self._access = Cached(self._read, LIFETIME, clock)

    def get(self, deadline: Deadline) -> Access:
        return self._access.get(deadline)

    def forget_credentials(self) -> None:
        self._access.forget()

    def forget_server(self) -> None:
        self._access.expire()

    def _read(self, deadline: Deadline) -> Access:
        action = "secretsmanager:GetSecretValue"
        try:
            reply = call(action, deadline, lambda: self._client.get_secret_value(SecretId=self._secret))
            access = parse_kubeconfig(reply.get("SecretString") or reply.get("SecretBinary") or "")
            return replace(access, secret=self._secret)
        except AwsFailure as failure:
            code = "DecryptionFailure" if "KMS" in failure.message else failure.code
            if code not in _PROBLEMS:
                raise
            problem = _PROBLEMS[code]
        except BadKubeconfig as bad:
            problem = str(bad)
        raise Failure(Reason.MISCONFIGURED, f"The secret {self._secret} {problem}.")
