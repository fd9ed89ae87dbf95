"""Where the program `jute-cache` lies."""

from _jute_cache import program

PROGRAM = program()
