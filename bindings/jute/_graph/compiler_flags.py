"""The flags from which the user's own C++ and CUDA get their compiler's arguments."""

import functools
import shlex
from collections.abc import Mapping
from typing import Any

from .._core import flags


@functools.lru_cache(maxsize=64)
def words_of(text: str, origin: str) -> tuple[str, ...]:
    """Splits `text` as a shell does. An error calls it `origin`."""
    if not isinstance(text, str):
        raise TypeError(f"{origin} is a {type(text).__name__}; expected a str")
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise ValueError(f"{origin} is {text!r}: {error}") from None


def arguments_in(options: Mapping[str, Any]) -> list[str]:
    """Returns the arguments in the keys of a `compile_options` that start with "FLAGS:"."""
    texts = [key.removeprefix("FLAGS:") for key in options if key.startswith("FLAGS:")]
    return [word for text in texts for word in words_of(text, "a key of compile_options")]


def common_arguments() -> list[str]:
    """Returns the arguments that the flags now give to any source."""
    return [*words_of(flags.cc_flags, "flags.cc_flags"), *arguments_in(flags.compile_options)]


def cuda_arguments() -> list[str]:
    """Returns the further arguments that they give to CUDA source."""
    return list(words_of(flags.nvcc_flags, "flags.nvcc_flags"))
