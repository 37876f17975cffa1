"""Reads users' arrays, frames and options into rows by columns."""
