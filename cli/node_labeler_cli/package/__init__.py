"""`node-labeler package`: the deployable files, built from the installed command alone."""
