from node_labeler.decide.identity import *
