from node_labeler_cli.apply.evictions import *
from node_labeler_cli.shared.workloads.read import FEW_NODES as FEW_NODES
