from node_labeler_cli.shared.sources import *
