from node_labeler_cli.shared.output import *
