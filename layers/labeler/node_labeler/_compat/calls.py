"""What 0.1.0 had beside `call`."""

from boto3 import Session


def obey_deadlines(session: Session) -> None:
    """Do nothing, since `call` now ends by its deadline with any session."""
