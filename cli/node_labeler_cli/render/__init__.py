"""Text, JSON, Markdown and snippets, from a preview's data alone."""
