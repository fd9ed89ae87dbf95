"""Jittor's settings for cuDNN. They change no result, and jute ignores them, with a GPU or without."""

__all__ = ["set_algorithm_cache_size", "set_max_workspace_ratio"]


def set_algorithm_cache_size(size: int) -> None:
    """Does nothing."""


def set_max_workspace_ratio(ratio: float) -> None:
    """Does nothing."""
