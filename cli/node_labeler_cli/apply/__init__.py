"""`node-labeler apply`: make the changes that `plan` shows."""
