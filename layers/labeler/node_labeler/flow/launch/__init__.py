"""The launch function: wait for a starting instance's Node, and label it as it registers."""
