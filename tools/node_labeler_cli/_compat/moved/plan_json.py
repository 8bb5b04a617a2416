from node_labeler_cli.plan.json_view import *
