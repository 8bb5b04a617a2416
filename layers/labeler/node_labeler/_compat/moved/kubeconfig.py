from node_labeler.aws.kubeconfig import *
