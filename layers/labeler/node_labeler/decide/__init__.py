"""Turn what was read into what to write. Nothing here does I/O or reads a clock."""
