from node_labeler_cli.shared.terraform import *
