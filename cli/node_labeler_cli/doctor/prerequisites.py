"""What the cluster and the account must offer. `install` asks before it writes, and `doctor` afterwards."""

from collections.abc import Callable, Mapping
from typing import Any

from node_labeler_cli.doctor.problems import Problem
from node_labeler_cli.session.account import Account

LOW_CONCURRENCY = 100

HowToSet = Callable[[str, str], str]
"""Given a parameter and a value, it returns the clause that ends a fix."""


def takes_access_entries(cluster: Mapping[str, Any]) -> bool:
    return bool(cluster.get("accessConfig", {}).get("authenticationMode", "CONFIG_MAP") != "CONFIG_MAP")


def config_map_problem(cluster: str, how_to_set: HowToSet) -> Problem:
    return Problem(
        "The cluster's authentication mode is CONFIG_MAP, which takes no access entry.",
        f"Run aws eks update-cluster-config --name {cluster} --access-config "
        "authenticationMode=API_AND_CONFIG_MAP "
        "(it cannot be undone). Or map the role in aws-auth yourself, and "
        f"{how_to_set('CreateAccessEntry', 'false')}",
    )


def read_quota(account: Account) -> int:
    return int(account.ask("lambda:GetAccountSettings")["AccountLimit"]["UnreservedConcurrentExecutions"])


def quota_problem(quota: int, parameters: Mapping[str, str], how_to_set: HowToSet) -> Problem | None:
    if quota >= LOW_CONCURRENCY or parameters.get("BatchLaunches") == "true":
        return None
    return Problem(
        f"Lambda runs at most {quota} functions at once here. Each launch takes one while it waits, "
        "so a burst of launches could keep the sweep from running.",
        "Ask Service Quotas for more concurrent executions. "
        f"If taints may come late, you can instead {how_to_set('BatchLaunches', 'true')}",
    )
