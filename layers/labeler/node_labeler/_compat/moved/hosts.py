from node_labeler.decide.hosts import *
