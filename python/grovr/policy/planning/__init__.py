"""The size of the next trial."""
