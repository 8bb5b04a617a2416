from node_labeler_cli.plan.edits import *
