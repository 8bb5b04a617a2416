"""What several commands use: the account, the cluster, options and output."""
