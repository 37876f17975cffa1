"""Combining several models into one network."""
