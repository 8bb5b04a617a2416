from node_labeler_cli.plan.json_view import row_json
from node_labeler_cli.plan.view import *
