from node_labeler.decide.plan import *
from node_labeler.decide.planner import *
