from node_labeler_cli.apply.evictions import *
