"""What a change to Nodes would do to the workloads that run on them."""
