"""From the user's table to the scaled rows that are fitted, and from the fitted layers back to the user's units."""
