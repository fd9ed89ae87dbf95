"""Translates graphs of PyTorch's ATen operators. It imports PyTorch, so `import jute` does not load it."""
