"""An edit to a group, in the language of the tool that owns the group."""
