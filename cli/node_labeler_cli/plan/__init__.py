"""`node-labeler plan`: what would change, and what that would cost."""
