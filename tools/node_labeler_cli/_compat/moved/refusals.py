from node_labeler_cli.shared.refusals import *
