"""What a network consists of, as plain data."""
