"""The whole command on EKS: what it writes, in which order, and what a second run does."""

import _thread
import io
import re
import signal

import pytest

from node_labeler_cli.errors import CannotRun
from node_labeler_cli.install.marks import MADE_BY_TAG
from node_labeler_cli.install.question import may_write
from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.account import ACCOUNT, FUNCTION_KEY, REGION
from node_labeler_cli.sandbox.server import HttpReply

BUCKET = f"node-labeler-{ACCOUNT}-{REGION}"


@pytest.fixture
def keyboard():
    """A shell starts a background job with Ctrl-C ignored, and so may CI."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def keys_in(sandbox):
    listed = sandbox.aws.client("s3").list_objects_v2(Bucket=BUCKET)
    return {each["Key"] for each in listed.get("Contents", [])}


def has_rbac(cluster):
    return bool(cluster.kubectl("get", "--ignore-not-found", "clusterrole", "node-labeler"))


def test_one_command_takes_an_empty_account_to_labelled_nodes(sandbox, no_rbac_yet, install):
    instance = sandbox.group("gpu", roles="gpu", hooked=False).launch()
    instance.register()
    run = install()
    assert run.code == 0
    assert sandbox.cluster.node(instance.node_name).roles == {"gpu"}
    assert "installed and healthy" in run.text
    assert "Next: to see what each Node gets and why, run node-labeler plan --cluster sandbox" in run.text


def test_it_ends_by_naming_the_topic_that_a_pager_subscribes_to(sandbox, install):
    run = install()
    assert f"the alarms' topic, arn:aws:sns:{REGION}:{ACCOUNT}:" in run.text


def test_the_template_names_the_zips_in_a_private_encrypted_bucket_of_our_own(sandbox, install, formation):
    install()
    s3 = sandbox.aws.client("s3")
    named = re.findall(rf"Uri: s3://{BUCKET}/(sandbox/.*)", formation.live.template)
    assert (len(named), set(named)) == (3, keys_in(sandbox))
    assert s3.get_bucket_tagging(Bucket=BUCKET)["TagSet"] == [MADE_BY_TAG]
    assert set(s3.get_public_access_block(Bucket=BUCKET)["PublicAccessBlockConfiguration"].values()) == {True}
    assert s3.get_bucket_encryption(Bucket=BUCKET)["ServerSideEncryptionConfiguration"]["Rules"]

    requests = [call.request for call in sandbox.aws.calls if call.action.startswith("s3:")]
    unchecked = [each for each in requests if each.headers.get("x-amz-expected-bucket-owner") != ACCOUNT]
    assert [(each.method, each.target) for each in unchecked] == [("PUT", f"/{BUCKET}")]


def test_a_bucket_that_install_did_not_make_is_used_and_never_marked(sandbox, install):
    sandbox.aws.client("s3").create_bucket(Bucket=BUCKET)
    run = install()
    assert (run.code, "install did not make it" in run.text, len(keys_in(sandbox))) == (0, True, 3)
    assert sandbox.aws.count(f"s3:PUT /{BUCKET}") == 0


def test_a_bucket_that_cannot_be_marked_is_not_left_behind(sandbox, install):
    def refuse_tags(call, forward):
        if call.request.target.endswith("?tagging"):
            return HttpReply(403, b"<Error><Code>AccessDenied</Code></Error>")
        return forward()

    sandbox.aws.intercept("s3:PUT *", refuse_tags)
    run = install()
    assert (run.code, "Allow s3:PutBucketTagging" in run.err) == (2, True)
    assert sandbox.aws.client("s3").list_buckets()["Buckets"] == []


def test_a_second_run_changes_nothing(sandbox, cluster, no_rbac_yet, install, formation, aws_writes):
    install()
    sandbox.aws.calls.clear()
    cluster.clear_audit()
    run = install()
    assert (run.code, "The stack was up to date." in run.err) == (0, True)
    assert aws_writes() == ["cloudformation:CreateChangeSet", "cloudformation:DeleteChangeSet"]
    assert formation.waiting == {}
    assert [each for each in cluster.operator_audit() if not re.match("get|list|.*reviews", each)] == []


def test_a_new_layer_gets_a_new_key_and_the_old_one_stays_for_a_rollback(sandbox, install, layer_folder):
    install()
    before = keys_in(sandbox)
    (layer_folder / "library.py").write_text("two")
    assert install().code == 0
    (new,) = keys_in(sandbox) - before
    assert (new.endswith("/layer.zip"), len(keys_in(sandbox))) == (True, 4)
    assert sandbox.stacks.deployed.status == "UPDATE_COMPLETE"


def test_a_second_run_mends_the_rbac(cluster, no_rbac_yet, install):
    install()
    cluster.request("PATCH", "/apis/rbac.authorization.k8s.io/v1/clusterroles/node-labeler", {"rules": []})
    cluster.kubectl("delete", "rolebinding", "node-labeler")
    run = install()
    assert "Apply the RBAC: ClusterRole node-labeler, RoleBinding node-labeler." in run.text
    assert (run.code, cluster.allows("patch", "nodes")) == (0, True)


def test_no_rbac_applies_none_and_the_verdict_says_what_is_missing(cluster, no_rbac_yet, install):
    run = install("--no-rbac")
    assert (run.code, has_rbac(cluster)) == (1, False)
    assert "needs attention" in run.text
    assert "node-labeler manifests" in run.text


def test_a_stack_of_another_name_is_taken_over_with_its_tags_and_role(sandbox, install, formation):
    stack = sandbox.deploy(WaitSeconds=60)
    stack.name, stack.version = "labels", "0.3.0"
    role = f"arn:aws:iam::{ACCOUNT}:role/deployer"
    formation.live.tags, formation.live.role = {"team": "platform"}, role
    run = install()
    (change,) = formation.executed
    assert (change.tags, change.role, change.parameters["WaitSeconds"]) == ({"team": "platform"}, role, "60")
    assert (run.code, sandbox.stacks.deployed.name, stack.status) == (0, "labels", "UPDATE_COMPLETE")
    assert "--stack labels" in run.text.partition("Next:")[2]


@pytest.mark.parametrize(("flags", "code"), [((), 2), (("--dry-run",), 0), (("--dry-run", "--yes"), 0)])
def test_nothing_is_written_without_consent(cluster, no_rbac_yet, cli, formation, aws_writes, flags, code):
    run = cli("install", *flags, stdin="y\n")
    assert (run.code, aws_writes(), has_rbac(cluster)) == (code, [], False)
    assert "Create the stack." in run.text
    assert ("pass --yes" in run.err) == (code == 2)


@pytest.mark.parametrize(("answer", "goes_on"), [("y\n", True), ("Yes\n", True), ("\n", False), ("", False)])
def test_a_terminal_is_asked(monkeypatch, answer, goes_on):
    terminal = io.StringIO(answer)
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", terminal)
    assert may_write("Install?", yes=False, dry_run=False) is goes_on


def test_a_build_that_fails_leaves_nothing(cluster, no_rbac_yet, install, aws_writes, monkeypatch):
    def fail():
        raise CannotRun("The layer could not be built.")

    monkeypatch.setattr("node_labeler_cli.install.steps.build_package", fail)
    assert (install().code, aws_writes(), has_rbac(cluster)) == (2, [], False)


def test_a_failed_first_deploy_shows_the_first_failure_and_is_replaced(sandbox, install, formation):
    formation.failure = ("Role", "The boundary does not exist")
    failed = install("--set", f"PermissionsBoundary=arn:aws:iam::{ACCOUNT}:policy/none")
    assert (failed.code, sandbox.stacks.deployed.status) == (2, "ROLLBACK_COMPLETE")
    assert "The first failure was Role: The boundary does not exist." in failed.err

    again = install()
    assert "Delete the stack, which is ROLLBACK_COMPLETE" in again.text
    assert (again.code, formation.deleted, sandbox.stacks.deployed.status) == (0, 1, "CREATE_COMPLETE")
    assert formation.live.parameters["PermissionsBoundary"] == ""


def test_a_stack_that_is_replaced_keeps_its_service_role(install, formation):
    formation.failure = ("Role", "Rate exceeded")
    install()
    role = formation.live.role = f"arn:aws:iam::{ACCOUNT}:role/deployer"
    run = install()
    assert (run.code, formation.deleted, formation.live.role) == (0, 1, role), run.err


def test_a_failed_update_shows_its_own_failure_and_the_stack_stays(install, formation):
    install()
    for reason in ("An earlier fault", "Rate exceeded"):
        formation.failure = ("LaunchFunction", reason)
        failed = install("--set", "WaitSeconds=60")
        assert (failed.code, f"was LaunchFunction: {reason}." in failed.err) == (2, True)
    assert (install("--set", "WaitSeconds=60").code, formation.deleted) == (0, 0)


def test_a_refused_change_set_is_explained_and_deleted(install, formation):
    formation.refusal = "Transform AWS::Serverless-2016-10-31 failed"
    failed = install()
    assert (failed.code, "Transform AWS::Serverless" in failed.err, formation.waiting) == (2, True, {})
    assert install().code == 0


def test_a_stack_that_changes_after_it_was_read_is_not_overwritten(sandbox, install, formation):
    sandbox.aws.intercept("s3:PUT *", faults.first(lambda: sandbox.deploy(DryRun="true")), times=1)
    run = install()
    assert (run.code, "changed after it was read" in run.err, formation.executed) == (2, True, [])


@pytest.mark.parametrize(
    "call",
    [
        "create clusterrolebindings",
        "secretsmanager:CreateSecret",
        f"s3:PUT /{BUCKET}",
        "s3:PUT *launch.zip",
        "cloudformation:CreateChangeSet",
        "cloudformation:ExecuteChangeSet",
        "lambda:InvokeFunction",
        "sns:Subscribe",
    ],
)
@pytest.mark.usefixtures("keyboard")
def test_after_ctrl_c_at_any_step_a_second_run_finishes(sandbox, request, install, formation, topic, call):
    request.getfixturevalue("no_rbac_yet")
    flags = request.getfixturevalue("off_eks") if call.startswith("secretsmanager") else ()
    flags += ("--set", f"AlarmTopicArn={topic}", "--notify", "a@example.com")
    pressed = []

    def press(made, forward):
        reply = forward()
        if not pressed and "dryRun" not in made.request.target:
            pressed.append(True)
            _thread.interrupt_main()
        return reply

    boundary = sandbox.aws if ":" in call else sandbox.proxy()
    boundary.intercept(call, press)
    stopped = install(*flags)
    assert (stopped.code, "Run install again" in stopped.err) == (130, True)

    formation.finish()
    assert install(*flags).code == 0
    assert (len(formation.executed), subscribers(sandbox, topic)) == (1, ["a@example.com"])
    assert sandbox.aws.client("s3").get_bucket_tagging(Bucket=BUCKET)["TagSet"] == [MADE_BY_TAG]


def subscribers(sandbox, topic):
    listed = sandbox.aws.client("sns").list_subscriptions_by_topic(TopicArn=topic)["Subscriptions"]
    return sorted(each["Endpoint"] for each in listed)


def test_notify_subscribes_after_the_sweep_and_only_adds(sandbox, install, topic):
    install("--set", f"AlarmTopicArn={topic}", "--notify", "a@example.com")
    actions = [call.action for call in sandbox.aws.calls]
    assert actions.index("lambda:InvokeFunction") < actions.index("sns:Subscribe")
    install("--notify", "b@example.com")
    install("--notify", "A@example.com")
    assert subscribers(sandbox, topic) == ["a@example.com", "b@example.com"]
    assert sandbox.aws.count("sns:Subscribe") == 2


@pytest.mark.usefixtures("new_tokens")
def test_the_sweep_is_tried_again_until_eks_honours_the_access_entry(sandbox, install, formation):
    entries = sandbox.plane.authenticator.access_entries
    entry = entries.pop(FUNCTION_KEY)
    sandbox.aws.intercept("lambda:InvokeFunction", faults.then(lambda: entries.update({FUNCTION_KEY: entry})))
    assert (install().code, formation.sweeps) == (0, 2)


@pytest.mark.usefixtures("new_tokens")
def test_a_role_that_the_operator_must_map_is_named_in_the_next_step(sandbox, install, formation):
    del sandbox.plane.authenticator.access_entries[FUNCTION_KEY]
    run = install("--set", "CreateAccessEntry=false")
    assert (run.code, formation.sweeps) == (1, 1)
    assert "Next: see that aws-auth maps arn:aws:iam::" in run.text


def test_the_verdict_waits_for_a_new_stacks_sweep_alarm_to_clear(sandbox, install):
    sandbox.stacks.set_alarm("SweepAlarm", "ALARM")
    looks = []

    def clear_later():
        looks.append(True)
        if len(looks) == 3:
            sandbox.stacks.set_alarm("SweepAlarm", "OK")

    sandbox.aws.intercept("*:DescribeAlarms", faults.then(clear_later))
    run = install()
    assert (run.code, "Waiting until CloudWatch" in run.err) == (0, True)


def test_nodes_that_wait_for_trust_in_their_instances_tags_are_mentioned(sandbox, install):
    sandbox.instance({"node-labeler:roles": "gpu"}).register()
    sandbox.clock.advance(minutes=10)
    verdict = install().text.partition("Steps")[2]
    assert "withheld from 1 serving Node" in verdict
    assert "run node-labeler apply --cluster sandbox --trust-instance-tags" in verdict
