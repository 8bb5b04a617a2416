from node_labeler_cli.shared.quoting import *
