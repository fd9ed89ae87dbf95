import functools

import numpy as np
import torch

import jute as jt

from .row import FLOATS, ODD, WIDE, Input, M, N, X, op
from .tolerance import SUM, largest

factorisation = functools.partial(op, dtypes=WIDE, host="always")
elimination = functools.partial(
    factorisation, scale=largest("each step subtracts rows or columns, and mixes their errors")
)
transform = functools.partial(
    op, dtypes=WIDE, host="always", sizes=(ODD, {N: 1, M: 2}), scale=largest("each result is a sum over all the inputs")
)
EIGENVALUES = largest("rounding the matrix moves every eigenvalue by a share of the largest")
SPECTRAL = 'the orders 2, -2 and "nuc" of a matrix'


def Regular(*shape):
    """Far from singular. A last axis of 2 makes it complex."""
    identity = np.eye(5)[..., None] if shape[-1] == 2 else np.eye(5)
    return Input(shape, lambda rng, shape: rng.uniform(-1, 1, shape) + 4 * identity)


def packed(result):
    if isinstance(result, tuple):
        return [packed(part) for part in result]
    if isinstance(result, torch.Tensor):
        return torch.view_as_real(result.resolve_conj()) if result.is_complex() else result
    return getattr(result, "value", result)


def of_complex(operator, x, *arguments):
    return packed(operator(jt.nn.view_as_complex(x), *arguments))


def as_complex(reference):
    return lambda x, *arguments: packed(reference(torch.complex(*x.unbind(-1)), *arguments))


def of_real(operator, *arguments, **keywords):
    return packed(operator(*arguments, **keywords))


def gram(x):
    return x @ x.transpose(-1, -2)


def eigenvalue_sum(x):
    """It depends on neither their order nor the vectors' phases."""
    return torch.linalg.eigvals(x).abs().sum(-1)


FAMILIES = {
    "Linear algebra": [
        op("einsum", "bij,kj->bki", X(N, 5, M), X(6, M), like=torch.einsum, scale=SUM),
        elimination("linalg.inv", Regular(N, 5, 5), like=torch.linalg.inv),
        elimination("linalg.inv", Regular(N, 5, 5, 2), call=of_complex, like=as_complex(torch.linalg.inv)),
        elimination("linalg.pinv", X(N, 7, 5), like=torch.linalg.pinv),
        factorisation("linalg.det", Regular(N, 5, 5), like=torch.linalg.det),
        factorisation("linalg.slogdet", Regular(N, 5, 5), like=torch.linalg.slogdet),
        elimination("linalg.solve", Regular(N, 5, 5), X(N, 5, M), like=torch.linalg.solve),
        elimination(
            "linalg.cholesky",
            Regular(N, 5, 5),
            call=lambda cholesky, x: cholesky(gram(x)),
            equals=lambda x: torch.linalg.cholesky(gram(x)),
        ),
        factorisation("linalg.qr", X(N, 7, 5), like=torch.linalg.qr),
        factorisation("linalg.svd", X(N, 7, 5), call=lambda svd, x: svd(x)[1], like=torch.linalg.svdvals),
        factorisation(
            "linalg.eigh",
            X(N, 5, 5),
            call=lambda eigh, x: eigh(gram(x))[0],
            equals=lambda x: torch.linalg.eigvalsh(gram(x)),
            scale=EIGENVALUES,
        ),
        factorisation("linalg.svdvals", X(N, 7, 5), like=torch.linalg.svdvals),
        factorisation(
            "linalg.eigvalsh",
            X(N, 5, 5),
            call=lambda eigvalsh, x: eigvalsh(gram(x)),
            equals=lambda x: torch.linalg.eigvalsh(gram(x)),
            scale=EIGENVALUES,
        ),
        op("linalg.matrix_power", X(N, 3, 3), 3, like=torch.linalg.matrix_power, dtypes=WIDE, scale=SUM),
        elimination(
            "linalg.matrix_power", Regular(N, 5, 5), -2, like=torch.linalg.matrix_power, host="a negative power"
        ),
        factorisation("linalg.matrix_rank", X(N, 7, 5), atol=3.0, like=torch.linalg.matrix_rank, gradient=False),
        factorisation("linalg.cond", Regular(N, 5, 5), like=torch.linalg.cond),
        factorisation("linalg.cond", Regular(N, 5, 5), 1, like=torch.linalg.cond),
        op("linalg.vector_norm", X(N, 5, M), 3, (1, 2), like=torch.linalg.vector_norm, dtypes=FLOATS),
        op("linalg.matrix_norm", X(N, 5, M), 1, like=torch.linalg.matrix_norm, dtypes=FLOATS, host=SPECTRAL),
        op("linalg.norm", X(N, 5, M), "fro", (1, 2), like=torch.linalg.norm, dtypes=FLOATS, host=SPECTRAL),
        factorisation("linalg.eig", X(N, 5, 5), call=lambda eig, x: eig(x)[0].norm().sum(-1), like=eigenvalue_sum),
    ],
    "Complex numbers and Fourier transforms": [
        op("nn.polar", X(N, M), X(N, M), call=of_real, equals=lambda *x: packed(torch.polar(*x)), dtypes=FLOATS),
        op("nn.view_as_complex", X(N, M, 2), call=lambda view, x: view(x).imag, equals=lambda x: x[..., 1]),
        op("nn.view_as_real", X(N, M, 2), call=of_complex, equals=lambda x: x),
        *[
            transform(f"fft.{name}", X(N, M, 2), call=of_complex, like=as_complex(getattr(torch.fft, name)))
            for name in ("fft", "ifft", "fft2", "ifft2", "irfft")
        ],
        transform("fft.rfft", X(N, M), call=of_real, equals=lambda x: packed(torch.fft.rfft(x))),
        transform(
            "stft",
            X(N, 40),
            8,
            window=X(8),
            call=of_real,
            like=lambda *arguments, **keywords: packed(torch.stft(*arguments, **keywords, return_complex=True)),
            host="the transform",
        ),
    ],
}
