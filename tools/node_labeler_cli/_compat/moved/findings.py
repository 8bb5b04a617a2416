from node_labeler_cli.plan.findings import *
