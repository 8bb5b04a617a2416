from node_labeler.decide.notices import *
