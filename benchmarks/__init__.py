"""What `make bench`, `make invoke` and `make picture` run on the sandbox. Not shipped in the wheel."""
