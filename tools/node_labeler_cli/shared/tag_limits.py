"""What AWS accepts as a resource's tags."""

MAX_TAGS = 50
MAX_KEY = 128
MAX_VALUE = 256
