from node_labeler_cli.plan.daemon_sets import *
