"""Take the steps of an uninstall. Each can be taken again, and passes over what is already gone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from node_labeler.aws.calls import AwsFailure
from node_labeler.kube.api import Api, Json
from node_labeler_cli.groups.hooks import GroupHooks, disarm
from node_labeler_cli.groups.removal import remove_tags
from node_labeler_cli.groups.unenrolment import plan_unenrolment
from node_labeler_cli.install.bucket import find_our_bucket, prefix_of
from node_labeler_cli.install.objects import delete_object
from node_labeler_cli.install.secret import find_our_secret
from node_labeler_cli.install.uninstall.decide import tag_holders
from node_labeler_cli.install.uninstall.in_cluster import delete_records, lift_gates
from node_labeler_cli.install.uninstall.model import Footprint, InKubernetes, RemovalStep
from node_labeler_cli.install.uninstall.stack import delete_stack, wait_for_interfaces
from node_labeler_cli.session.account import Account
from node_labeler_cli.session.groups import read_again

Report = Callable[[str], None]
"""A long step says through this how far it has come."""


@dataclass(frozen=True)
class Remover:
    account: Account
    api: Api | None
    footprint: Footprint

    def take(self, step: RemovalStep, report: Report) -> None:  # noqa: C901 - one case for each step.
        match step:
            case RemovalStep.ADMISSION_POLICY:
                self._delete_objects(self._in_kubernetes.admission_policy)
            case RemovalStep.HOOKS:
                self._remove_hooks(report)
            case RemovalStep.RBAC:
                self._delete_objects(self._in_kubernetes.rbac)
            case RemovalStep.GATES:
                lift_gates(self._cluster, report)
            case RemovalStep.TAGS:
                self._delete_tags()
            case RemovalStep.RECORDS:
                delete_records(self._cluster, report)
            case RemovalStep.STACK:
                delete_stack(self.account, self.footprint.installations.stack_name, report)
            case RemovalStep.SECRET:
                self._delete_secret()
            case RemovalStep.PACKAGES:
                self._delete_packages()
            case RemovalStep.NETWORK_INTERFACES:
                wait_for_interfaces(self.account, self.footprint.interface_patterns, report)

    @property
    def _cluster(self) -> Api:
        assert self.api, "A Kubernetes step is chosen only for a cluster that was reached."
        return self.api

    @property
    def _in_kubernetes(self) -> InKubernetes:
        assert self.footprint.kubernetes, "A Kubernetes step is chosen only for a cluster that was reached."
        return self.footprint.kubernetes

    def _delete_objects(self, manifests: Sequence[Json]) -> None:
        for manifest in manifests:
            delete_object(self._cluster, manifest)

    def _remove_hooks(self, report: Report) -> None:
        hooks = GroupHooks(self.account, self.footprint.settings.hook_name)
        found = {}
        for group in self.footprint.in_pools.hooked:
            if hook := hooks.find(group):
                found[group] = hook
        # One busy group can take a minute, or stop the run. No other group may lose an instance meanwhile.
        for group, hook in found.items():
            if hook.default_result != "CONTINUE":
                disarm(group, hook).run(self.account)
        for group, hook in found.items():
            report(f"Removing the hook from {group}")
            hooks.remove(group, hook)

    def _delete_tags(self) -> None:
        for name in self.footprint.in_pools.tagged_groups:
            group = read_again(self.account, name)
            remove_tags(self.account, plan_unenrolment(group, self.footprint.settings.allow_protected))
        for holder in tag_holders(self.footprint):
            if holder.is_secret:
                self.account.ask(
                    "secretsmanager:UntagResource", SecretId=holder.arn, TagKeys=list(holder.tags)
                )
            else:
                self.account.ask("eks:UntagResource", resourceArn=holder.arn, tagKeys=list(holder.tags))

    def _delete_secret(self) -> None:
        """Its token died with the ServiceAccount, and a recovery window would keep its name taken."""
        if secret := find_our_secret(self.account, self.footprint.installations.cluster):
            action = "secretsmanager:DeleteSecret"
            self.account.find(action, SecretId=secret["ARN"], ForceDeleteWithoutRecovery=True)

    def _delete_packages(self) -> None:
        bucket = find_our_bucket(self.account)
        if bucket is None:
            return
        for key in bucket.keys(prefix_of(self.footprint.installations.cluster)):
            bucket.ask("s3:DeleteObject", Key=key)
        if bucket.keys():
            return
        try:
            bucket.ask("s3:DeleteBucket")
        except AwsFailure as failure:
            # Another cluster's install, or its uninstall, got there first.
            if failure.code not in {"BucketNotEmpty", "NoSuchBucket"}:
                raise
