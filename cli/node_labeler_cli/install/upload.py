"""Make the bucket, and put the package's zips in it."""

import io
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import sha256

from botocore.config import Config

from node_labeler.aws.calls import CONFIG, AwsFailure, call
from node_labeler_cli.install.bucket import Bucket, prefix_of
from node_labeler_cli.install.marks import MADE_BY_TAG
from node_labeler_cli.session.account import NO_DEADLINE

_ZIPS = ("layer.zip", "launch.zip", "sweep.zip")
_PRIVATE = {
    "BlockPublicAcls": True,
    "IgnorePublicAcls": True,
    "BlockPublicPolicy": True,
    "RestrictPublicBuckets": True,
}
_ENCRYPTED = {"Rules": [{"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}]}


def create_bucket(bucket: Bucket) -> None:
    """A bucket without our tag would never be deleted, so it is made whole or not at all."""
    account = bucket.account
    place = {}
    if account.region != "us-east-1":  # S3 refuses the name of that one region.
        place["CreateBucketConfiguration"] = {"LocationConstraint": account.region}
    with _ctrl_c_postponed():
        try:
            account.ask("s3:CreateBucket", Bucket=bucket.name, **place)
        except AwsFailure as failure:
            # A call whose reply was lost is sent again.
            if failure.code != "BucketAlreadyOwnedByYou":
                raise
        try:
            bucket.ask("s3:PutPublicAccessBlock", PublicAccessBlockConfiguration=_PRIVATE)
            bucket.ask("s3:PutBucketEncryption", ServerSideEncryptionConfiguration=_ENCRYPTED)
            bucket.ask("s3:PutBucketTagging", Tagging={"TagSet": [MADE_BY_TAG]})
        except AwsFailure:
            with suppress(AwsFailure):
                bucket.ask("s3:DeleteBucket")
            raise


def upload_package(
    bucket: Bucket, cluster: str, files: Mapping[str, bytes], report: Callable[[str], None]
) -> str:
    """Return the template that names the uploaded zips. A zip's key changes only if its content does."""
    template = files["template.yaml"].decode()
    present = bucket.keys(prefix_of(cluster))
    for name in _ZIPS:
        key = f"{prefix_of(cluster)}{sha256(files[name]).hexdigest()}/{name}"
        if key not in present:
            report(f"{name}, {len(files[name]):,} bytes")
            _put(bucket, key, files[name])
        template = template.replace(f"Uri: {name}\n", f"Uri: s3://{bucket.name}/{key}\n")
    return template


def _put(bucket: Bucket, key: str, content: bytes) -> None:
    # The usual timeouts are too short for the layer on a slow line.
    patient = CONFIG.merge(Config(connect_timeout=60, read_timeout=120))
    client = bucket.account.session.client("s3", config=patient)

    def put() -> None:
        client.put_object(
            Bucket=bucket.name, ExpectedBucketOwner=bucket.owner, Key=key, Body=io.BytesIO(content)
        )

    call("s3:PutObject", NO_DEADLINE, put)


@contextmanager
def _ctrl_c_postponed() -> Iterator[None]:
    pressed = []
    usual = signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if pressed:
        raise KeyboardInterrupt
