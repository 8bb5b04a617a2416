from node_labeler.decide.totals import *
