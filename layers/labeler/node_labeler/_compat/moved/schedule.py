from node_labeler.decide.schedule import *
