from node_labeler.decide.decision import Loss
