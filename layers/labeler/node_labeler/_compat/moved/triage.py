from node_labeler.decide.triage import *
