from node_labeler.decide.shortfall import *
