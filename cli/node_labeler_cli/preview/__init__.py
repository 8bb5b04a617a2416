"""Edits laid over what was read, as plain data. `build.py` makes a `Preview`, and `model.py` defines it."""
