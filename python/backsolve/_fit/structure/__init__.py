"""Choosing a network's size."""
