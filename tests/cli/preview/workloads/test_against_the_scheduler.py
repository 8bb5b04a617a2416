"""Generated pods get the same answer from `plan` as from the real scheduler."""

from random import Random

from node_labeler_cli.sandbox.cluster import NOT_READY, PODS
from node_labeler_cli.sandbox.errors import wait_for

KEYS = ("a", "b", "c")
VALUES = ("1", "02", "10", "x", "", str(2**63))
EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")
NODES, SPECS = 5, 70


def some(random, make, least, most):
    return [make() for _ in range(random.randint(least, most))]


def tags(random):
    labels = [f"{key}={random.choice(VALUES)}" for key in random.sample(KEYS, random.randint(1, 3))]
    taint = f"{random.choice(KEYS[:2])}={random.choice(VALUES[:2])}:{random.choice(EFFECTS)}"
    return {"labels": " ".join(labels), "taints": taint}


def spec(random, names):
    def expression():
        operator = random.choice(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
        size = {"In": 3, "NotIn": 2, "Gt": 1, "Lt": 1}.get(operator, 0)
        return {"key": random.choice(KEYS), "operator": operator, "values": random.sample(VALUES, size)}

    def field():
        operator = random.choice(["In", "NotIn", "NotIn"])
        return {"key": "metadata.name", "operator": operator, "values": [random.choice(names)]}

    def term():
        return {"matchExpressions": some(random, expression, 0, 2), "matchFields": some(random, field, 0, 1)}

    def toleration():
        key = random.choice(["", *KEYS[:2]])
        match = (
            {"value": random.choice(VALUES[:2])} if key and random.random() < 0.5 else {"operator": "Exists"}
        )
        return {"key": key, "effect": random.choice(["", "", *EFFECTS]), **match}

    pod = {"tolerations": some(random, toleration, 0, 4), "nodeSelector": {}}
    if random.random() < 0.2:
        pod["nodeSelector"] = {random.choice(KEYS): random.choice(VALUES)}
    if terms := some(random, term, 0, 3):
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        pod["affinity"] = {"nodeAffinity": required}
    return pod


def ask_the_scheduler(sandbox, specs, names):
    """For each spec, return the Nodes that it fits. A probe for each pair can go to only that Node."""
    cluster = sandbox.cluster
    cluster.request("DELETE", f"{PODS}?gracePeriodSeconds=0")
    for index, pod in enumerate(specs):
        for place, name in enumerate(names):
            selector = pod["nodeSelector"] | {"kubernetes.io/hostname": name}
            cluster.create_pod(f"{index}-{place}", **pod | {"nodeSelector": selector})
    with sandbox.plane.scheduling():
        wait_for(
            lambda: all("conditions" in pod["status"] for pod in cluster.request("GET", PODS)["items"]),
            "the scheduler",
        )
    placed = cluster.placements()
    cluster.request("DELETE", f"{PODS}?gracePeriodSeconds=0")
    return [{placed[f"{index}-{n}"] for n in range(len(names))} - {None} for index in range(len(specs))]


def test_plan_foretells_what_the_scheduler_will_say(sandbox, cluster, cli):
    random = Random(2)
    groups = [sandbox.group(f"pool-{number}", **tags(random)) for number in range(NODES)]
    instances = [group.launch() for group in groups]
    names = [each.node_name for each in instances]
    for each in instances:
        each.register(labels={"kubernetes.io/hostname": each.node_name})
        cluster.taint(each.node_name, remove=NOT_READY)
    assert cli("apply", "--evict", "--yes").code == 0
    specs = [spec(random, names) for _ in range(SPECS)]
    before = ask_the_scheduler(sandbox, specs, names)

    for index, pod in enumerate(specs):
        for name in before[index]:
            cluster.create_pod(f"{index}-{names.index(name)}", nodeName=name, **pod)
    for group in groups:
        group.tag(**tags(random))
    foretold = cli("plan", "--evict", "--format", "json").json["workloads"]
    assert cli("apply", "--evict", "--yes").code == 0
    after = ask_the_scheduler(sandbox, specs, names)

    unsettled = {
        f"{index}-{names.index(name)}": len(after[index])
        for index in range(SPECS)
        for name in before[index] - after[index]
    }
    assert {each["name"]: each["nodes_left"] for each in foretold} == unsettled
    # The comparison says little unless many pods are unsettled, and many are not.
    assert 20 < len(unsettled) < sum(map(len, before)) - 20
