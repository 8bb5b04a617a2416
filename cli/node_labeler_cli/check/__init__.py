"""`node-labeler check`: find labels that a kubelet would refuse, in config files."""
