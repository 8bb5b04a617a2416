"""Pull requests as people write them. The harmful ones fail the check, and the everyday ones pass it."""

import json

import pytest

from handwritten_plans import (
    LATER,
    REPLACE,
    change,
    eks_cluster,
    group,
    group_tag,
    hook,
    mixed_group,
    next_nodes,
    node_group,
    plan,
    refers,
    template,
)
from node_labeler_cli.sandbox.account import HOOK

ROLES, TAINTS, LABELS = "node-labeler:roles", "node-labeler:taints", "node-labeler:labels"
NOTES = "node-labeler:annotations"
ROLE = "node-role.kubernetes.io/"
SUFFIX = "20260102030405060700000001"
GROUP, TEMPLATE, CLUSTER = "aws_autoscaling_group.this", "aws_launch_template.this", "aws_eks_cluster.this"
TAG, NODE_GROUP = "aws_autoscaling_group_tag.this", "aws_eks_node_group.this"
OURS = {"kubernetes.io/cluster/sandbox": "owned"}
PCI = {TAINTS: "pci=true:NoSchedule"}
SECRET, OLD_SECRET = "hunter2-token", "hunter1-token"


def test_renaming_the_pool_that_a_condition_names_is_not_safe(sandbox, serve, check):
    sandbox.tag_cluster(taints="if:pool-name=backend pci=true:NoSchedule")
    serve(sandbox.node_group(f"backend-{SUFFIX}", hooked=False))
    old = node_group(f"backend-{SUFFIX}", prefix="backend-")
    run = check(change(NODE_GROUP, old, node_group(LATER, prefix="api-"), REPLACE))
    assert (run.code, next_nodes(run, "loses")) == (1, ["taint pci=true:NoSchedule"])


def test_replacing_one_pool_does_not_excuse_renaming_another_that_the_same_tag_names(sandbox, serve, check):
    sandbox.tag_cluster(taints="if:pool-name=backend if:pool-name=jobs pci=true:NoSchedule")
    serve(*(sandbox.node_group(f"{name}-{SUFFIX}", hooked=False) for name in ("backend", "jobs")))
    jobs = node_group(f"jobs-{SUFFIX}", prefix="jobs-"), node_group(LATER, prefix="jobs-")
    run = check(
        change(f'{NODE_GROUP}["backend"]', node_group(f"backend-{SUFFIX}", prefix="backend-"), None),
        change(f'{NODE_GROUP}["api"]', None, node_group(LATER, prefix="api-")),
        change(f'{NODE_GROUP}["jobs"]', *jobs, REPLACE),
        output="markdown",
    )
    assert (run.code, "1 condition would match no pool" in run.out) == (1, True)


def test_an_edit_that_is_seen_from_one_instance_is_not_called_safe_to_merge(sandbox, serve, cli):
    sandbox.tag_cluster(taints="if:pool=pay pci=true:NoSchedule")
    web = sandbox.group("web", roles="web").launch()
    web.register()
    serve(sandbox.group("pay", OURS))
    run = cli("plan", "--instance", web.id, "--untag", TAINTS)
    assert "Safe to merge" not in run.text
    assert "To judge the whole edit, leave out --instance." in run.text


def test_a_condition_that_names_no_pool_is_safe_only_if_the_plan_creates_that_pool(sandbox, serve, check):
    serve(sandbox.group("ci", OURS))
    edit = change(CLUSTER, eks_cluster({}), eks_cluster({TAINTS: "if:pool-name=cii ci:NoSchedule"}))
    assert check(edit).code == 1
    run = check(edit, change(NODE_GROUP, None, node_group(LATER, prefix="cii-")))
    assert (run.code, next_nodes(run, "gets")) == (0, ["taint ci:NoSchedule"])


def test_deleting_a_propagated_tag_is_not_safe(sandbox, serve, check):
    pool = sandbox.group("pay", OURS)
    pool.tag(PCI, propagate=True)
    serve(pool)
    run = check(change(GROUP, group("pay", OURS, propagated=PCI), group("pay", OURS)))
    assert (run.code, next_nodes(run, "loses")) == (1, ["taint pci=true:NoSchedule"])


@pytest.mark.parametrize("tied_by", ["the live group", "a node group in the plan", "a change of template"])
def test_deleting_a_launch_templates_tag_is_not_safe(sandbox, serve, check, tied_by):
    if tied_by == "a node group in the plan":
        pool = sandbox.node_group("pay", hooked=False)
        instance = pool.launch()
        instance.tag(PCI)
        instance.register()
        serve()
        old = template("pay", PCI)
        same = node_group("pay", uses=old)
        changes = [change(TEMPLATE, old, template("pay")), change(NODE_GROUP, same, same)]
    else:
        pool = sandbox.group("pay", OURS, template_tags=PCI)
        serve(pool)
        old = template(pool.template_name, PCI)
        changes = [change(TEMPLATE, old, template(pool.template_name))]
    if tied_by == "a change of template":
        new = template("other", id="lt-00000000000000002")
        changes = [change(TEMPLATE, old, old), change("aws_launch_template.other", new, new)]
        changes.append(change(GROUP, group("pay", OURS, uses=old), group("pay", OURS, uses=new)))
    run = check(*changes)
    assert (run.code, next_nodes(run, "loses")) == (1, ["taint pci=true:NoSchedule"])


def test_changing_to_a_template_that_no_plan_shows_is_not_safe(sandbox, serve, check):
    pool = sandbox.group("pay", OURS, template_tags=PCI)
    serve(pool)
    old, new = template(pool.template_name), template("other", id="lt-00000000000000002")
    run = check(change(GROUP, group("pay", OURS, uses=old), group("pay", OURS, uses=new)))
    assert (run.code, [TAINTS in each["why"] for each in run.json["unknown"]]) == (1, [True])


@pytest.mark.parametrize(
    ("condition", "edit", "is_lost"),
    [
        ("if:instance-family=m5", {"instance_type": "m6i.xlarge"}, True),
        ("if:instance-family=m5", {"instance_type": "m5.large"}, False),
        ("if:instance-type=m5.xlarge", {"instance_type": "m5.large"}, True),
        ("unless:capacity-type=spot", {"instance_market_options": [{"market_type": "spot"}]}, True),
        ("if:image-id=ami-1", {"image_id": "ami-2"}, True),
        ("if:instance-profile=pay", {"iam_instance_profile": [{"name": "web", "arn": ""}]}, True),
        ("if:zone=us-east-1a", {"instance_type": "m6i.xlarge"}, False),
    ],
)
def test_a_template_that_leaves_a_condition_is_not_safe(sandbox, serve, check, condition, edit, is_lost):
    sandbox.tag_cluster(taints=f"{condition} big:NoSchedule")
    pool = sandbox.group("pay", OURS)
    serve(pool)
    old = template(pool.template_name)
    old |= {"instance_type": "m5.xlarge", "iam_instance_profile": [{"name": "pay", "arn": ""}]}
    run = check(change(TEMPLATE, old, old | edit))
    expected = (1, ["taint big:NoSchedule"]) if is_lost else (0, [])
    assert (run.code, next_nodes(run, "loses")) == expected


def test_moving_a_node_group_to_spot_is_not_safe_if_its_role_is_for_on_demand(sandbox, serve, check):
    sandbox.tag_cluster(roles="if:capacity-type=on-demand stable")
    serve(sandbox.node_group(f"db-{SUFFIX}", hooked=False))
    old = node_group(f"db-{SUFFIX}", prefix="db-", capacity_type="ON_DEMAND")

    def replaced(capacity_type):
        new = node_group(LATER, prefix="db-", capacity_type=capacity_type)
        run = check(change(NODE_GROUP, old, new, REPLACE))
        return run.code, next_nodes(run, "loses")

    assert replaced("SPOT") == (1, [f"label {ROLE}stable="])
    assert replaced(LATER) == (0, [])


def test_adding_an_instance_type_that_no_condition_covers_is_not_safe(sandbox, serve, check):
    sandbox.tag_cluster(taints="if:instance-family=m5 if:instance-family=m6i big:NoSchedule")
    pool = sandbox.group("pay", OURS)
    serve(pool)
    used = template(pool.template_name)
    types = dict.fromkeys(["m5.xlarge", "m6i.xlarge"])

    def adding(instance_type):
        run = check(change(GROUP, mixed_group(used, types), mixed_group(used, types | {instance_type: None})))
        return run.code, next_nodes(run, "loses")

    assert adding("m7i.xlarge") == (1, ["taint big:NoSchedule"])
    assert adding("m5.large") == (0, [])


def test_a_label_that_follows_the_image_is_no_loss(sandbox, serve, check):
    sandbox.tag_cluster(labels="image=@image-id")
    pool = sandbox.group("pay", OURS)
    serve(pool)
    run = check(
        change(TEMPLATE, template(pool.template_name), template(pool.template_name, image_id="ami-2"))
    )
    assert (run.code, next_nodes(run, "gets")) == (0, ["label image=ami-2"])


def test_a_second_template_that_lacks_a_tag_is_not_safe(sandbox, serve, check):
    pool = sandbox.group("pay", OURS, template_tags=PCI)
    serve(pool)
    main = template(pool.template_name, PCI)
    bare, tagged = (template("arm", tags, id="lt-00000000000000002") for tags in (None, PCI))
    one = mixed_group(main, {"m5.xlarge": None})
    two = mixed_group(main, {"m5.xlarge": None, "m6g.xlarge": bare})

    def review(old_group, old_template, new_template):
        second = change("aws_launch_template.arm", old_template, new_template)
        run = check(change(TEMPLATE, main, main), second, change(GROUP, old_group, two))
        return run.code, next_nodes(run, "loses")

    assert review(one, bare, bare) == (1, ["taint pci=true:NoSchedule"])
    assert review(two, tagged, bare) == (1, ["taint pci=true:NoSchedule"])
    assert review(one, tagged, tagged) == (0, [])
    assert review(two, bare, bare) == (0, [])


def test_a_replaced_instance_must_keep_the_tags_that_reach_its_node(sandbox, serve, check):
    tags = PCI | {ROLES: "db"}
    instance = sandbox.instance(tags)
    instance.register()
    serve()

    def replaced(new_tags, *others):
        old = {"id": instance.id, "tags": tags, "tags_all": tags}
        new = {"id": LATER, "tags": new_tags, "tags_all": new_tags}
        run = check(change("aws_instance.db", old, new, REPLACE), *others)
        return run.code, [TAINTS in each["why"] for each in run.json["unknown"]]

    assert replaced({ROLES: "db"}) == (1, [True])
    assert replaced(tags | {TAINTS: "other:NoSchedule"}) == (1, [True])
    assert replaced(tags | {"Name": "db-2"}) == (0, [])
    apart = {"resource_id": instance.id, "key": TAINTS, "value": PCI[TAINTS]}
    remade = change("aws_ec2_tag.db", apart, apart | {"resource_id": LATER}, REPLACE)
    assert replaced({ROLES: "db"}, remade) == (0, [])


def test_a_new_pool_is_told_what_the_clusters_tags_give_it(sandbox, check):
    sandbox.tag_cluster(roles="@pool-name")
    run = check(change(NODE_GROUP, None, node_group(LATER, prefix="gpu-")))
    assert (run.code, next_nodes(run, "gets")) == (0, [f"label {ROLE}gpu="])
    assert check(change(GROUP, None, group("master", OURS))).code == 1


def test_a_new_pool_gets_the_tags_that_refer_to_it_and_those_of_the_template_that_it_refers_to(check):
    new = template(LATER, {ROLES: "gpu"}, id=LATER)
    inner = refers(TAG, "autoscaling_group_name", "var.group")
    given = {"group": {"references": [f"{GROUP}.name", GROUP]}}
    run = check(
        change(TEMPLATE, None, new),
        change("aws_launch_template.other", None, template(LATER, {LABELS: "a=b"}, id=LATER)),
        change(GROUP, None, group(LATER, OURS, prefix="gpu-", uses=new)),
        change(f"module.tags.{TAG}", None, group_tag(LATER, TAINTS, "gpu:NoSchedule")),
        configuration={
            "resources": [refers(GROUP, "launch_template", f"{TEMPLATE}.id", TEMPLATE)],
            "module_calls": {"tags": {"expressions": given, "module": {"resources": [inner]}}},
        },
    )
    assert (run.code, next_nodes(run, "gets")) == (0, [f"label {ROLE}gpu=", "taint gpu:NoSchedule"])


def test_a_hook_that_goes_with_its_group_or_its_initial_block_is_a_warning(sandbox, serve, check):
    serve(sandbox.group("web", OURS))
    plain, hooked = group("web", OURS), group("web", OURS, hooked=True)

    def warns(*changes):
        run = check(*changes)
        assert run.code == 0
        return any("the labeler's hook" in each for each in run.json["warnings"])

    assert warns(change(GROUP, plain, plain, REPLACE))
    assert warns(change(GROUP, hooked, plain, REPLACE))
    assert warns(change(GROUP, hooked, plain))
    assert not warns(change(GROUP, hooked, hooked, REPLACE))
    again = change("aws_autoscaling_lifecycle_hook.this", hook("web"), hook(LATER), REPLACE)
    assert not warns(change(GROUP, plain, group(LATER, OURS, prefix="web-"), REPLACE), again)


def test_replacing_the_cluster_with_a_wrong_tag_is_not_safe(sandbox, serve, check):
    serve(sandbox.group("web", OURS))
    run = check(change(CLUSTER, eks_cluster({}), eks_cluster({TAINTS: "a:NoShedule"}), REPLACE))
    assert (run.code, "NoShedule" in run.out) == (1, True)


def test_several_plans_are_reviewed_together(sandbox, cli, serve, tmp_path):
    serve(sandbox.group("web", roles="web"), sandbox.group("api", roles="api"))
    harmful = json.dumps(plan(change(TAG, group_tag("web", ROLES, "web"), None)))
    harmless = json.dumps(
        plan(change(TAG, group_tag("api", ROLES, "api"), group_tag("api", ROLES, "api v2")))
    )
    files = {"a": harmful, "b": harmless, "both": f"{harmful}\n{harmless}\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    for names in (["a", "b"], ["both"]):
        flags = [f"--terraform-plan={tmp_path / name}" for name in names]
        run = cli("plan", *flags, "--fail-on", "unapproved", "--format", "json")
        assert (run.code, [each["name"] for each in run.json["edits"]]) == (1, ["web", "api"])


@pytest.mark.parametrize(
    ("key", "spelling"),
    [
        (NOTES, "example.com/token={}"),
        (NOTES, 'if:group=web {{"example.com/token": "{} and more"}}'),
        (NOTES, '{{"example.com/token": "{} and more"}}'),
        (NOTES, "{}"),
        (NOTES, "example.com/token=a@{}"),
        (NOTES, "example.com/token=Basic {}=="),
        (NOTES, "example.com/token=Basic {}="),
        (NOTES, "example.com/token=Bearer {}+/x=="),
        ("Token", "{}"),
    ],
)
def test_a_sensitive_annotation_is_not_printed_and_the_verdict_stays(sandbox, serve, check, key, spelling):
    before = {ROLES: "web", key: spelling.format(OLD_SECRET)}
    after = {ROLES: "web edge", key: spelling.format(SECRET)}
    if key == "Token":
        sandbox.tag_cluster(annotations="example.com/token=@tag:Token")
    serve(sandbox.group("web", before))
    sides = (GROUP, group("web", before), group("web", after))
    for output in ("json", "markdown", "text"):
        plain, marked = (
            check(change(*sides), output=output),
            check(change(*sides, sensitive={"tag": True}), output=output),
        )
        assert "hunter2" in plain.out
        assert "hunter" not in marked.out + marked.err
        assert (marked.code, "web edge" in marked.out) == (plain.code, True)


def test_a_tag_that_only_another_cluster_refers_to_is_not_printed(sandbox, serve, check):
    theirs = {"kubernetes.io/cluster/other": "owned", LABELS: "owner=@tag:Owner"}
    sandbox.group("theirs", theirs, hooked=False)
    serve(sandbox.group("web", roles="web"))
    run = check(
        change(TAG, None, group_tag("web", "Owner", SECRET)),
        change("aws_autoscaling_group_tag.two", None, group_tag("web", "Key", SECRET)),
        change(CLUSTER, None, eks_cluster({LABELS: "key=@tag:Key"}, name="third")),
    )
    assert (run.code, SECRET in run.out) == (0, False)


def test_a_change_of_settings_alone_is_not_told_to_come_alone(check):
    def function(dry_run):
        return {"function_name": f"{HOOK}-sweep", "environment": [{"variables": {"DRY_RUN": dry_run}}]}

    settings = change("aws_lambda_function.sweep", function("true"), function("false"))
    (unknown,) = check(settings).json["unknown"]
    assert "merge past this check" in unknown["why"]
    assert "other changes" not in unknown["why"]
    (unknown,) = check(settings, change(GROUP, None, group("new", {ROLES: "new"}))).json["unknown"]
    assert "Move the other changes" in unknown["why"]


WEB = {**OURS, ROLES: "web"}
API = f"api-{SUFFIX}"


def everyday_plans(web_template):
    """The changes of each harmless pull request, for the pools that the test below makes."""
    given = {LABELS: "disk=ssd"}
    used = template(web_template, given)
    web = group("web", WEB, propagated=PCI, uses=used, hooked=True)
    api = node_group(API, {TAINTS: "api:NoSchedule"}, prefix="api-")
    new_api = node_group(LATER, {TAINTS: "api:NoSchedule"}, prefix="api-")
    dns = "node-labeler:roles:dns"
    dns_again = change(
        TAG, group_tag(f"eks-{API}-1ac5e2f0", dns, "dns"), group_tag(LATER, dns, "dns"), REPLACE
    )
    remade = template(LATER, given, id=LATER)
    jobs = group(f"jobs-{SUFFIX}", OURS, prefix="jobs-")
    return {
        "a new node group": [change(NODE_GROUP, None, node_group(LATER, {ROLES: "gpu"}, prefix="gpu-"))],
        "a new group": [change(GROUP, None, group("ci", OURS, propagated={TAINTS: "ci:NoSchedule"}))],
        "a new group on an old template": [
            change(TEMPLATE, used, used),
            change(GROUP, None, group("ci", OURS, uses=used)),
        ],
        "a new AMI": [change(TEMPLATE, used, used | {"image_id": "ami-2"}), change(GROUP, web, web)],
        "a resize": [change(GROUP, web, web | {"max_size": 20})],
        "a new release of a node group": [change(NODE_GROUP, api, api | {"release_version": LATER})],
        "a replacement under the same name": [change(GROUP, web, web, REPLACE)],
        "a replacement with a name prefix": [
            change(GROUP, jobs, group(LATER, OURS, prefix="jobs-"), ("create", "delete"))
        ],
        "a replaced node group and its tag": [change(NODE_GROUP, api, new_api, REPLACE), dns_again],
        "a replaced template": [
            change(TEMPLATE, used, remade, ("create", "delete")),
            change(GROUP, web, group("web", WEB, propagated=PCI, uses=remade, hooked=True)),
        ],
        "an unrelated tag": [change(TAG, None, group_tag("web", "CostCenter", "42", propagate=True))],
        "an unrelated tag in a template": [
            change(TEMPLATE, used, template(web_template, given | {"A": "b"}))
        ],
        "a new label in a template": [
            change(TEMPLATE, used, template(web_template, {LABELS: "disk=ssd net=fast"}))
        ],
        "a tag that is no longer propagated": [
            change(GROUP, web, group("web", WEB | PCI, uses=used, hooked=True))
        ],
        "a tag that moves from the template to the group": [
            change(TEMPLATE, used, template(web_template)),
            change(GROUP, web, group("web", WEB | given, propagated=PCI, uses=used, hooked=True)),
        ],
        "another cluster's pool": [change(NODE_GROUP, None, node_group("master", cluster="other"))],
    }


@pytest.mark.parametrize("reference", ["@pool-name", "@pool"])
def test_everyday_plans_pass_with_no_approval(sandbox, serve, check, reference):
    sandbox.tag_cluster({f"{ROLES}:pool": reference, f"{LABELS}:pool": f"pool={reference}"})
    web = sandbox.group("web", WEB, template_tags={LABELS: "disk=ssd"})
    web.tag(PCI, propagate=True)
    api = sandbox.node_group(API, taints="api:NoSchedule", hooked=False)
    api.group.tag({"node-labeler:roles:dns": "dns"})
    serve(web, api, sandbox.group(f"jobs-{SUFFIX}", OURS, hooked=False))
    refused = {}
    for name, changes in everyday_plans(web.template_name).items():
        run = check(*changes)
        if run.code:
            refused[name] = (run.json["verdict"]["summary"], run.json["new_nodes"])
    assert refused == {}
