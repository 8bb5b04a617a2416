"""The account, the installation and the cluster, each found once."""
