import json

import pytest

from estate import PASSWORD, Estate
from handwritten_plans import plan
from node_labeler_cli.sandbox.cluster import NOT_READY

PATHS = {
    "Deployment": "/apis/apps/v1/namespaces/default/deployments",
    "StatefulSet": "/apis/apps/v1/namespaces/default/statefulsets",
    "DaemonSet": "/apis/apps/v1/namespaces/default/daemonsets",
    "CronJob": "/apis/batch/v1/namespaces/default/cronjobs",
}


@pytest.fixture
def estate(sandbox):
    return Estate(sandbox)


@pytest.fixture
def review(cli, estate):
    """Review a plan that Terraform wrote, given by its name or as an object. No secret may be printed."""

    def run(given, output="json", fail_on="unapproved"):
        text = estate.recorded(given) if isinstance(given, str) else json.dumps(given)
        done = cli("plan", "--terraform-plan", "-", "--fail-on", fail_on, "--format", output, stdin=text)
        assert PASSWORD not in done.out + done.err
        return done

    return run


@pytest.fixture
def serve(sandbox):
    """Give each pool one labelled Node, whose instance has these tags."""
    sandbox.deploy()

    def run(*pools, tags=None):
        for pool in pools:
            instance = pool.launch()
            if tags:
                instance.tag(tags)
            sandbox.cluster.taint(instance.register().name, remove=NOT_READY)
        sandbox.function("sweep")()

    return run


@pytest.fixture
def check(cli, serve):
    def run(*changes, output="json", configuration=None):
        text = json.dumps(plan(*changes, configuration=configuration))
        return cli("plan", "--terraform-plan", "-", "--fail-on", "unapproved", "--format", output, stdin=text)

    return run


@pytest.fixture
def at_rest(cluster):
    """Create a workload that has no pod."""

    def create(kind, name, **needs):
        pod = {"containers": [{"name": "a", "image": "a"}], **needs}
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
        if kind == "CronJob":
            pod["restartPolicy"] = "Never"
            spec = {"schedule": "@daily", "jobTemplate": {"spec": {"template": template}}}
        elif kind != "DaemonSet":
            spec["replicas"] = 0
        cluster.request("POST", PATHS[kind], {"metadata": {"name": name}, "spec": spec})

    yield create
    for path in PATHS.values():
        cluster.request("DELETE", path)
