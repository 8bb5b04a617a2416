from node_labeler_cli.shared.options import *
