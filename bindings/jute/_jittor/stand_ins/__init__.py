"""Modules that install jute under their own names. They are found only where this folder is on `sys.path`."""
