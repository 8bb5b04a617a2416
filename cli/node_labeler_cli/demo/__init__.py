"""`node-labeler demo`: the offline sandbox."""
