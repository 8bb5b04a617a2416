from node_labeler.own_keys import *
