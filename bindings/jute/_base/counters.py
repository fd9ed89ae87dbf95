"""The counters that Python keeps. `jt.stats` adds them to the engine's."""

python_counters = {"torch_fallbacks": 0}
