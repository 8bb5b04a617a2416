from node_labeler_cli.shared.account import *
