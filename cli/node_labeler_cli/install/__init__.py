"""Put the labeler into an account and a cluster, and take it out again."""
