from node_labeler.flow.events import *
