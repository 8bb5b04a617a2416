from node_labeler._compat.survey import *
from node_labeler.flow.read import READERS
from node_labeler.model import ENTERING_POOL, WAITING

LATER_READS_SECONDS = 20
