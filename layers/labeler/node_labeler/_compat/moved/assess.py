from node_labeler.decide.assess import *
from node_labeler.decide.subject import NAME_LAG
