from node_labeler.reasons import FIXES, Cause
