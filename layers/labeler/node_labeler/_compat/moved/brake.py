from node_labeler.decide.brake import *
