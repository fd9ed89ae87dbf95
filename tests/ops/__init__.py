"""Operators, through the Python package."""
