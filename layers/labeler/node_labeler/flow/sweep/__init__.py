"""The sweep: each minute, finish whatever the launch function did not."""
