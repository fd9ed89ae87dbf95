"""The tests of `jt.capture`."""
