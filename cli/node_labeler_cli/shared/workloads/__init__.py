"""What a change to Nodes would do to the workloads that run on them."""

from node_labeler_cli.shared.workloads.find import Workload, find_workloads
from node_labeler_cli.shared.workloads.planned import as_planned

__all__ = ["Workload", "as_planned", "find_workloads"]
