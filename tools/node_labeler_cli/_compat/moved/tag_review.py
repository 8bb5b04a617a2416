from node_labeler_cli.shared.tag_review import *
