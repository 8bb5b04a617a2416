from node_labeler_cli.enrolment.preview import *
