"""Enrol a group, and take it out again."""
