"""Join the decisions to the outside world. The functions and the command all go through here."""
