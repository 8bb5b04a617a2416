from node_labeler.decide.ownership import holdings
from node_labeler.own_keys import *
