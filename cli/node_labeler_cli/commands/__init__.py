"""One thin file for each command. None imports another."""
