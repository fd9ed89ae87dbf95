"""Becomes `jute.jittor_core`."""

import sys

import jute.jittor_core

jute.install_as_jittor()
sys.modules[__name__] = jute.jittor_core
