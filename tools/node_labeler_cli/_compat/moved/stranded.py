from node_labeler_cli.shared.stranded import *
