"""Holds the tree to the record of what the last release offered. It is not shipped."""
