from node_labeler_cli.shared.errors import *
