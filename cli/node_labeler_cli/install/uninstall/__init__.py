"""Take the labeler out: `read` finds what is there, `decide` chooses the steps, and `steps` takes them."""
