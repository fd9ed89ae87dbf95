"""Becomes `jute.utils`."""

import importlib
import sys

import jute

jute.install_as_jittor()
sys.modules[__name__] = importlib.import_module("jittor.utils")
