"""Complex numbers and Fourier transforms, against NumPy and PyTorch."""

import numpy as np
import pytest
import torch

import jute as jt
from jute import fft, nn

from .support import check, check_gradients, noise, var


def complex_pair(*shape, seed=0, dtype="float64"):
    packed = noise(*shape, 2, seed=seed, dtype=dtype)
    return nn.view_as_complex(var(packed)), packed[..., 0] + 1j * packed[..., 1]


def check_all(pairs, tolerance=1e-9):
    jt.sync([getattr(got, "value", got) for got, _ in pairs])
    for got, expected in pairs:
        assert got.shape == expected.shape
        np.testing.assert_allclose(got.numpy(), expected, rtol=tolerance, atol=tolerance)


def test_arithmetic_mixes_with_vars_and_numbers():
    (x, a), (y, b) = complex_pair(5, 5), complex_pair(5, seed=1)
    formulas = [
        lambda x, y: (x + y) * (x - y) / y,
        lambda x, y: (0.1 - x) * 2j + 3 / y - (-x).conj() / 7,
        lambda x, y: y.real * x + x / y.imag - y.real,
        lambda x, y: x @ x @ x.real,
        lambda x, y: abs(x * 1e200),
        lambda x, y: x.reshape((25,))[3:9],
    ]
    check_all([(formula(x, y), formula(a, b)) for formula in formulas])
    check_all([(x.exp(), np.exp(a)), (nn.polar(x.real, x.imag), a.real * np.exp(1j * a.imag)), (b - x, b - a)])


def test_a_complex_number_moves_as_its_parts_do():
    x, a = complex_pair(2, 3)
    check_all(
        [
            (x.transpose(0, 1), a.T),
            (x.unsqueeze(-1).permute(2, 0, 1).squeeze(), a),
            (x.broadcast([2, 5, 3], [1]), np.repeat(a[:, None], 5, 1)),
            (x.sum(-1, keepdims=True), a.sum(-1, keepdims=True)),
            (nn.view_as_real(x.detach()), np.stack([a.real, a.imag], -1)),
        ]
    )
    x.imag = x.real
    check(x.value[..., 1], a.real, str(x.dtype))
    assert not x.stop_grad().requires_grad
    assert x.start_grad().requires_grad
    zero = nn.ComplexNumber(jt.zeros(1))
    check(jt.grad(zero.norm(), zero.value), [[0, 0]])


# A power of two, small primes, and large ones, alone and as the half of an even length.
@pytest.mark.parametrize("length", [1, 2, 6, 77, 256, 1009, 2018])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 5e-4), ("float64", 1e-9)])
def test_transforms_of_any_length(length, dtype, tolerance):
    x, a = complex_pair(5, length, dtype=dtype)
    pairs = [
        (fft.fft(x), np.fft.fft(a)),
        (fft.ifft(x), np.fft.ifft(a)),
        (fft.rfft(var(a.real)), np.fft.rfft(a.real)),
        (fft.irfft(x, length), np.fft.irfft(a, length)),
    ]
    check_all(pairs, tolerance)
    assert all(got.dtype == dtype for got, _ in pairs)


def test_transforms_along_other_axes():
    x, a = complex_pair(6, 5, 7)
    check_all(
        [
            (x.fft2(), np.fft.fft2(a)),
            (x.ifft2(), np.fft.ifft2(a)),
            (fft.ifft2(fft.fft2(x.real)), a.real),
            (fft.rfft(x.real, dim=0), np.fft.rfft(a.real, axis=0)),
            (fft.irfft(x, dim=0), np.fft.irfft(a, axis=0)),
        ]
    )


def test_gradients_of_transforms():
    check_gradients(lambda x: fft.ifft(nn.view_as_complex(x)).value, noise(5, 6, 2))
    check_gradients(lambda x: fft.irfft(fft.rfft(x).exp()), noise(5, 6), order=1)
    check_gradients(lambda x, w: jt.stft(x, 8, 3, 6, w).value, noise(2, 30), noise(6), order=1)


@pytest.mark.parametrize(
    "options", [{}, {"hop_length": 5, "win_length": 7, "center": False}, {"n_fft": 15, "onesided": False}]
)
def test_stft_is_pytorchs(options):
    options = {"n_fft": 16} | options
    signal, window = noise(2, 100), noise(options.get("win_length", options["n_fft"]))
    expected = torch.stft(torch.tensor(signal), window=torch.tensor(window), return_complex=True, **options)
    check_all([(jt.stft(var(signal), window=var(window), **options), expected.numpy())])


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="the signal has 3 samples, and n_fft 8 needs at least 5"):
        jt.stft(jt.ones(3), 8)
    with pytest.raises(ValueError, match=r"window has shape \[3\]; expected \[8\]"):
        jt.stft(jt.ones(30), 8, window=jt.ones(3))
    with pytest.raises(IndexError, match="fft: dim 1 is out of range"):
        fft.fft(jt.ones(3), dim=1)
    with pytest.raises(ValueError, match="should end in 2"):
        nn.view_as_complex(jt.ones(3))
