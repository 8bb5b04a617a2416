from node_labeler.records import *
