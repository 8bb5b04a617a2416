"""Measurements on the sandbox. Not shipped in the wheel."""
