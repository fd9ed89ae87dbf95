"""Translates graphs of PyTorch's ATen operators. It imports PyTorch, so `import jute` does not load it."""

import importlib

_FAMILIES = "complex_numbers creation elementwise images indexing layers linalg ranks reductions shapes special"

for _family in _FAMILIES.split():
    importlib.import_module(f".{_family}", __name__)  # This enters its translations in the table.
