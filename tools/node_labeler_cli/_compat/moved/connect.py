from node_labeler_cli.shared.connect import *
