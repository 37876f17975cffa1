"""The two published algorithms, to the letter."""
