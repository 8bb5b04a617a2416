"""Edits laid over what was read, and what follows from them, as plain data."""
