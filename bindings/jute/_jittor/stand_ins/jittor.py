"""Becomes jute."""

import sys

import jute

del sys.modules[__name__]
jute.install_as_jittor()
