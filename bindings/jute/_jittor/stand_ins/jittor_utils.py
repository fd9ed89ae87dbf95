"""Becomes `jute.utils`."""

import sys

import jute.utils

jute.install_as_jittor()
sys.modules[__name__] = jute.utils
