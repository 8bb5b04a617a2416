from node_labeler.flow.report import *
