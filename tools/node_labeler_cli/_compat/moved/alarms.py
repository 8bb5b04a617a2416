from node_labeler_cli.shared.alarms import *
