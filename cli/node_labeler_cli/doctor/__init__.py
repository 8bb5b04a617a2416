"""`node-labeler doctor`: a checklist of an installation."""
