"""The routines of ops/linalg/factorize_routines.h whose vectors have an arbitrary sign, with the signs that LAPACK gives them."""

import numpy as np

Arrays = list[np.ndarray]


def _matrices(packed: np.ndarray) -> np.ndarray:
    return packed[..., 0] + 1j * packed[..., 1] if packed.ndim == 4 else packed


def _store(results: tuple[np.ndarray, ...], outputs: Arrays) -> None:
    for result, output in zip(results, outputs, strict=True):
        output[...] = np.stack([result.real, result.imag], -1) if output.ndim > result.ndim else result


def svd(inputs: Arrays, outputs: Arrays) -> None:
    if not np.isfinite(inputs[0]).all():  # LAPACK can run for ever on an infinity.
        raise ValueError("svd: a matrix holds an infinity or NaN")
    _store(np.linalg.svd(_matrices(inputs[0]), full_matrices=False), outputs)


def eigh(inputs: Arrays, outputs: Arrays) -> None:
    _store(np.linalg.eigh(inputs[0]), outputs)


def eig(inputs: Arrays, outputs: Arrays) -> None:
    _store(np.linalg.eig(_matrices(inputs[0])), outputs)
