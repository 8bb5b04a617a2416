"""What a change to Nodes would do to the workloads that run on them."""

from node_labeler_cli.preview.workloads.find import Workload, find_workloads
from node_labeler_cli.preview.workloads.planned import as_planned

__all__ = ["Workload", "as_planned", "find_workloads"]
