"""The bucket that holds the packages. There is one for each account and region."""

from dataclasses import dataclass
from typing import Any

from node_labeler.aws.calls import AwsFailure
from node_labeler_cli.install.marks import has_our_tag
from node_labeler_cli.session.account import Account


@dataclass(frozen=True)
class Bucket:
    """Anyone could take the bucket's name first, so every call says who must own it."""

    account: Account
    owner: str

    @classmethod
    def of(cls, account: Account) -> "Bucket":
        return cls(account, account.ask("sts:GetCallerIdentity")["Account"])

    @property
    def name(self) -> str:
        return f"node-labeler-{self.owner}-{self.account.region}"

    def ask(self, action: str, **arguments: object) -> Any:
        return self.account.ask(action, Bucket=self.name, ExpectedBucketOwner=self.owner, **arguments)

    def tags(self) -> list[dict[str, str]] | None:
        """Return None if there is no such bucket."""
        try:
            return list(self.ask("s3:GetBucketTagging")["TagSet"])
        except AwsFailure as failure:
            if failure.code == "NoSuchBucket":
                return None
            if failure.code == "NoSuchTagSet":
                return []
            raise

    def keys(self, prefix: str = "") -> list[str]:
        return self.account.collect(
            "s3:ListObjectsV2",
            "Contents[].Key",
            Bucket=self.name,
            ExpectedBucketOwner=self.owner,
            Prefix=prefix,
        )


def prefix_of(cluster: str) -> str:
    """Return what the keys of this cluster's objects start with."""
    return f"{cluster}/"


def find_our_bucket(account: Account) -> Bucket | None:
    """Return the bucket, if it exists and `install` made it."""
    bucket = Bucket.of(account)
    return bucket if has_our_tag(bucket.tags() or []) else None
