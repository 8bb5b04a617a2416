"""What enrolling a group changes on it, and the calls that make those changes."""
