from node_labeler.decide.snapshot import *
