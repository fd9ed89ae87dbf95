"""Each integer and complex dtype keeps its values through kernels, files, NumPy and DLPack."""

import numpy as np
import pytest
import torch

import jute as jt

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = [*INTEGERS, "complex64", "complex128"]


def extremes(dtype):
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        return np.array([[limits.min, limits.max, 1], [limits.max - 1, limits.min + 1, 7]], dtype)
    return np.array([[1 + 0.1j, -2j, 3], [np.inf, 0, 1e30j]], dtype)


def check(got, expected):
    np.testing.assert_array_equal(got.numpy(), expected, strict=True)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_kernels_compute_as_numpy_does(dtype):
    a, b = extremes(dtype), np.array([3, 5, 2], dtype)
    formulas = ["a + b", "a * b - a", "a // b", "a % b", "a >> b", "(a << b) ^ ~a", "a < b", "a.max(1)", "a.T[1:]"]
    results = [eval(formula, {"a": jt.from_numpy(a), "b": jt.from_numpy(b)}) for formula in formulas]
    jt.sync(results)
    for formula, got in zip(formulas, results, strict=True):
        check(got, eval(formula, {"a": a, "b": b}))
    check(jt.from_numpy(a).sort()[0], np.sort(a))


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_and_dlpack_carry_it(dtype):
    a = extremes(dtype)
    x = jt.array(a, dtype)
    for got in x, jt.from_dlpack(torch.from_numpy(a)), torch.from_dlpack(x.__dlpack__(dl_device=(1, 0))):
        check(got, a)


@pytest.mark.parametrize("suffix", ["pkl", "pth", "npz", "safetensors"])
def test_files_carry_it(tmp_path, suffix):
    arrays = {dtype: extremes(dtype) for dtype in DTYPES if (dtype, suffix) != ("complex128", "safetensors")}
    jt.save({dtype: jt.array(a, dtype) for dtype, a in arrays.items()}, tmp_path / f"a.{suffix}")
    loaded = jt.load(tmp_path / f"a.{suffix}")
    for dtype, a in arrays.items():
        check(loaded[dtype], a)
    if suffix == "pth":
        for dtype, tensor in torch.load(tmp_path / "a.pth").items():
            check(tensor, arrays[dtype])


def test_pytorchs_files_load_with_their_lazy_conjugates(tmp_path):
    tensors = {dtype: torch.from_numpy(extremes(dtype)).T for dtype in DTYPES}
    tensors["conjugate"] = tensors["complex64"].conj()
    torch.save(tensors, tmp_path / "a.pth")
    for name, got in jt.load(tmp_path / "a.pth").items():
        check(got, tensors[name].resolve_conj().numpy())
