"""Which machines a condition lets in, at the edges of its rules."""

from datetime import date

import pytest

from builders import SETTINGS, policy, wished
from node_labeler.reasons import Failure
from node_labeler.tags.resolver import read_host_policy

LONG_NAME = "gpu-20260102030405060700000001"


def gives_a_role(condition, tags):
    return bool(wished({"node-labeler:roles": f"{condition} web", **tags}))


def reaches_host(condition, name):
    return bool(read_host_policy(name, {"node-labeler:roles": f"{condition} web"}, SETTINGS, date.min).wishes)


def test_a_host_prefix_matches_only_at_the_start_of_a_name():
    assert reaches_host("if:host-prefix=mi-", "mi-1")
    assert not reaches_host("if:host-prefix=mi-", "not-mi-1")


def test_an_exception_alone_does_not_make_a_tag_reach_hosts():
    assert not reaches_host("unless:host=mi-1", "mi-2")
    assert reaches_host("if:host-prefix=mi- unless:host=mi-1", "mi-2")


@pytest.mark.parametrize("fact", ["pool", "pool-name"])
@pytest.mark.parametrize("name", ["gpu", LONG_NAME])
def test_a_condition_on_the_pool_takes_either_name(fact, name):
    assert gives_a_role(f"if:{fact}={name}", {"eks:nodegroup-name": LONG_NAME})
    assert not gives_a_role(f"unless:{fact}={name}", {"eks:nodegroup-name": LONG_NAME})


@pytest.mark.parametrize("fact", ["pool", "pool-name"])
def test_an_exception_on_either_name_gives_no_role_where_the_pool_is_not_known(fact):
    assert wished(instance_tags={"node-labeler:roles": f"unless:{fact}=burst web"}) == set()


def test_a_pool_that_is_named_with_brackets_alone_is_still_known():
    assert gives_a_role("unless:pool=burst", {"eks:nodegroup-name": "()"})


def test_a_dash_stands_for_inner_letters_that_kubernetes_refuses():
    assert gives_a_role("if:tag:Site=Z-rich", {"Site": "Z\u00fcrich"})


@pytest.mark.parametrize("condition", ["if:tag:Team", "unless:tag:Team", "unless:pool=''"])
def test_a_condition_with_no_value_is_refused(condition):
    with pytest.raises(Failure, match="it is not a condition"):
        policy({"node-labeler:roles": f"{condition} web"})
