from node_labeler_cli.shared.exits import *
