"""Helpers that need nothing of jute but the extension."""
