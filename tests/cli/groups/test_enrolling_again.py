"""Whatever happened between two runs of `enroll`, the second finds its own copies, and says what it wrote."""

from contextlib import contextmanager
from unittest import mock

import pytest
from botocore.client import BaseClient

from spellings import CA, ROLE

OWN = {f"{CA}label/zz": "theirs", f"{CA}label/other": "1"}


@pytest.fixture
def web(sandbox):
    sandbox.deploy()
    return sandbox.group("web", hooked=False)


def copies(group):
    return {key.removeprefix(CA): value for key, value in group.tags.items() if key.startswith(CA)}


def labels(value, *more):
    keys = [*(f"l{n}" for n in range(26)), "zz", *more]
    return [f"--label={key}={value}" for key in keys]


@contextmanager
def ctrl_c_after(calls):
    """Interrupt the command once it has made this many changes to tags."""
    make_call, writes = BaseClient._make_api_call, []

    def interrupting(client, operation, arguments):
        reply = make_call(client, operation, arguments)
        if operation in ("CreateOrUpdateTags", "DeleteTags"):
            writes.append(operation)
            if len(writes) == calls:
                raise KeyboardInterrupt
        return reply

    with mock.patch.object(BaseClient, "_make_api_call", interrupting):
        yield
    assert len(writes) == calls


def test_after_an_edit_by_hand_the_copies_are_replaced_as_a_set(cli, web):
    cli("enroll", "web", "--role", "old", "--label", "team=a", "--taint", "old:NoSchedule", "--apply")
    web.tag(roles="new", labels="team=b")
    web.untag("node-labeler:taints")
    assert cli("enroll", "web", "--apply").code == 0
    assert copies(web) == {f"label/{ROLE}new": "", "label/team": "b"}
    cli("unenroll", "web", "--apply")
    assert web.tags == {}


@pytest.mark.parametrize(("again", "calls"), [(False, 1), (True, 1), (True, 2), (True, 3)])
def test_an_interrupted_run_loses_none_of_the_groups_own_tags(cli, web, again, calls):
    web.tag(OWN)
    if again:
        cli("enroll", "web", *labels("first", "dropped"), "--apply")
    with ctrl_c_after(calls):
        cli("enroll", "web", "--label=aa=second", *labels("second"), "--apply")
    assert cli("enroll", "web", *labels("second"), "--apply").code == 0
    assert set(copies(web).values()) == {"second", "1"}
    cli("unenroll", "web", "--apply")
    assert web.tags == OWN


def test_a_value_is_saved_before_it_is_overwritten(cli, web):
    web.tag({f"{CA}label/l0": "theirs"})
    with ctrl_c_after(1):
        cli("enroll", "web", *labels("ours"), "--apply")
    assert (copies(web)["label/l0"], len(copies(web)) < 27) == ("ours", True)
    cli("unenroll", "web", "--apply")
    assert web.tags == {f"{CA}label/l0": "theirs"}


@pytest.mark.parametrize("flags", [[], ["--apply"]])
def test_a_kops_group_is_warned_that_its_tags_will_be_deleted(cli, web, flags):
    assert "kOps" not in cli("enroll", "web", "--role", "a", *flags).err
    web.tag({"kops.k8s.io/instancegroup": "web"})
    run = cli("enroll", "web", "--role", "a", *flags)
    assert "kOps manages this group, and will delete these tags" in run.err


def test_it_names_each_tag_that_it_sets_or_removes(cli, web):
    cli("enroll", "web", "--role", "old", "--apply")
    out = cli("enroll", "web", "--role", "new", "--taint", "a=b:NoSchedule", "--apply").out
    assert [key for key, value in web.tags.items() if f"set {key}={value}\n" not in out] == []
    assert f"removed {CA}label/{ROLE}old" in out


@pytest.mark.parametrize(("limit", "waits"), [("", False), ("5", False), ("0", True)])
def test_an_old_stack_is_said_to_wait_for_approval_only_if_it_does(sandbox, cli, gpu, serving, limit, waits):
    sandbox.deploy(MaxRemovals=limit).version = "0.3.0"
    assert ("wait for approval" in cli("unenroll", "gpu").err) == waits
    run = cli("enroll", "gpu", "--role", "other", "--apply")
    assert (run.code, "waits for approval" in run.text) == (0, waits)
