from node_labeler.decide.subject import *
