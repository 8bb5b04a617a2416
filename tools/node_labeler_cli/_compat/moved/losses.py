from node_labeler_cli.plan.losses import *
