"""Vars of a complex dtype, against NumPy and PyTorch."""

import numpy as np
import pytest
import torch

import jute as jt
from jute import nn
from jute.gradfunctional import jvp, vjp


def numbers(*shape, seed=0, dtype="complex128"):
    real, imag = np.random.default_rng(seed).standard_normal((2, *shape))
    return (real + 1j * imag).astype(dtype)


def var(array):
    return jt.array(array, array.dtype)


def check_all(pairs, tolerance=1e-12):
    jt.sync([got for got, _ in pairs])
    for position, (got, expected) in enumerate(pairs):
        wanted = np.atleast_1d(expected)
        np.testing.assert_allclose(got.numpy(), wanted, tolerance, tolerance, err_msg=str(position), strict=True)


FUNCTIONS = (
    "sqrt exp expm1 log log1p log2 log10 sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh"
)


@pytest.mark.parametrize(("dtype", "tolerance"), [("complex64", 2e-5), ("complex128", 1e-13)])
def test_functions_agree_with_numpy_on_both_sides_of_their_cuts(dtype, tolerance):
    on_cuts = [complex(*pair) for far in (2.5, -2.5) for zero in (0.0, -0.0) for pair in ((far, zero), (zero, far))]
    a = np.concatenate([numbers(20) * 2, on_cuts]).astype(dtype)
    names = [*FUNCTIONS.split(), "abs", "negative", "reciprocal", "rint"]
    check_all([(getattr(var(a), name)(), getattr(np, name)(a)) for name in names], tolerance)


def test_small_and_huge_numbers_keep_their_digits():
    small, huge = np.array([1e-20 + 2e-20j]), np.array([3e200 - 4e200j])
    for got, expected in [
        (var(small).log1p(), small),
        (var(small).expm1(), small),
        (var(huge).abs(), [5e200]),
        (var(huge) / var(huge * 2j), [-0.5j]),
        (var(huge).sqrt(), [2e100 - 1e100j]),
        (var(np.array([800 + 1j])).tanh(), [1]),
    ]:
        np.testing.assert_allclose(got.numpy(), expected, rtol=1e-14)


FORMULAS = [
    "(x + y) * (x - y) / y",
    "(0.1 - x) * 2j + 3 / y - (-x).conj() / 7",
    "y.real * x + x / y.imag - y.real",
    "x ** y + x ** 2 + x ** 0.5 + 2 ** y",
    "xp.where(x.real > 0, x, y.imag + 0j)",
    "x.T[1:, ::2] + x[[0, 2, 2, 1], 1:4]",
    "xp.concat([x.reshape(-1), y])",
    "xp.stack([y] * 8)",
    "x.sum(0) + x.mean() + x.prod(1)",
    "x.cumsum(1) + x.cumprod(0)",
    "x @ x.T @ y",
    "xp.kron(x, x[:2])",
    "xp.einsum('ij,jk,k->i', x, x, y)",
    "xp.linalg.inv(x) @ xp.linalg.solve(x, y) + xp.linalg.pinv(x[:3])[:, 0]",
    "(x.exp() * x.abs()).sqrt().log() + x.tanh() + x.sin().acos()",
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_values_and_gradients_are_pytorchs(formula):
    given = numbers(5, 5), numbers(5, seed=1)
    ours, theirs = [var(a) for a in given], [torch.tensor(a, requires_grad=True) for a in given]
    got = eval(formula, {"xp": jt, "x": ours[0], "y": ours[1]})
    expected = eval(formula, {"xp": torch, "x": theirs[0], "y": theirs[1]})
    weights = numbers(*expected.shape, seed=2)
    slopes = torch.autograd.grad((expected * torch.tensor(weights)).real.sum(), theirs, materialize_grads=True)
    with jt.flag_scope(log_silent=1):
        gradients = jt.grad((got * var(weights)).real, ours)
    pairs = zip([got, *gradients], [expected, *slopes], strict=True)
    check_all([(x, y.detach().resolve_conj().numpy()) for x, y in pairs], 1e-9)


def test_a_pending_value_can_be_a_target_and_a_gradient_has_a_gradient():
    a = numbers(5)
    x = var(a)
    z = x * 1j
    slope = jt.grad(z.real.sqr() * z.imag, z)
    z = a * 1j
    check_all([(slope, 2 * z.real * z.imag + 1j * z.real**2), (jt.grad(slope.imag, x), 2j * a.imag)])


def test_a_chain_of_complex_operators_is_one_kernel():
    a = numbers(1000, dtype="complex64") * np.float32(0.05)
    c = z = var(a).stop_grad()
    before = jt.stats()["kernels_launched"]
    expected = a
    for _ in range(8):
        z, expected = z * z + c, expected * expected + a
    got = z.exp()
    del z
    np.testing.assert_allclose(got.numpy(), np.exp(expected), rtol=1e-3)
    assert jt.stats()["kernels_launched"] - before == 1


@pytest.mark.parametrize("flags", [{}, {"lazy_execution": 0}, {"no_fuse": 1}])
def test_a_loop_with_syncs_and_opaque_nodes(flags):
    def conjugate(np, data):
        np.conj(data["inputs"][0], out=data["outputs"][0])

    a = numbers(2, 3, 5, 6)
    x = var(a)
    with jt.flag_scope(**flags):
        for _ in range(3):
            moved = (x * 0.5j).permute(0, 3, 1, 2)
            x = jt.numpy_code(moved.shape, x.dtype, [moved], conjugate).permute(0, 2, 3, 1) + 1
            a = (a * 0.5j).conj() + 1
            assert x.abs().max().item() == pytest.approx(abs(a).max())
    check_all([(x, a)])


def test_writes_comparisons_and_casts():
    a = numbers(4, 3)
    x = var(a)
    for target in a, x:
        target[1] = 2j
        target[[0, 3], 1] = target[2, :2].real
        target[target.real > 1] = np.inf
    check_all(
        [(x, a), (x == 2j, a == 2j), (x.isfinite(), np.isfinite(a)), (x.bool(), a != 0), (x.angle(), np.angle(a))]
    )
    check_all([(x.complex64(), a.astype("complex64")), (jt.full((2,), 1j, "complex128"), np.full(2, 1j))])
    assert jt.array([1 + 2j], "complex64").item() == 1 + 2j


@pytest.mark.parametrize(
    ("dtype", "result"),
    [("bool", 64), ("int32", 64), ("int64", 128), ("float16", 64), ("float32", 64), ("float64", 128)],
)
def test_promotion(dtype, result):
    x = jt.ones(2, dtype=dtype)
    assert (x * 1j).dtype == (x + jt.ones(2, dtype="complex64")).dtype == f"complex{result}"


@pytest.mark.parametrize(
    "call",
    [
        "x<x",
        "x//x",
        "x%x",
        "x&x",
        "x.floor()",
        "x.float32()",
        "x.max()",
        "x.sort()",
        "x.argmax(0)",
        "x.cummax()",
        "x.var()",
        "x.erf()",
        "x.softmax()",
        "x.clamp(0,1)",
        "jt.nn.relu(x)",
        "jt.linalg.det(x)",
        "jt.grad(x,x)",
        "jt.full((1,),1j)",
        "jt.nn.SGD([x],1)",
        "x[x]",
        "jt.array(x.numpy(),'float32')",
        "jt.nn.conv1d(x[None],x[None])",
    ],
)
def test_what_needs_real_numbers_refuses_complex_ones(call):
    with pytest.raises(TypeError):
        eval(call, {"jt": jt, "x": var(numbers(2, 2))})


def test_memory_is_shared_with_numpy_and_pytorch():
    a = numbers(3, 4)
    x = jt.from_numpy(a)
    a[0, 0] = 5j
    assert torch.from_dlpack(x)[0, 0] == x.data[0, 0] == 5j
    check_all([(jt.from_dlpack(torch.from_numpy(a).T), a.T), (jt.array(a), a.astype("complex64"))])


def test_a_complex_number_takes_part_in_products():
    a, b = numbers(5, 6), numbers(6, 5, seed=1)
    x, y = nn.ComplexNumber(var(a)), nn.ComplexNumber(var(b))
    for got, expected in [
        (jt.matmul(x, y), a @ b),
        (nn.matmul(x.real, y), a.real @ b),
        (jt.tensordot(x, y, dims=1), a @ b),
        (jt.tensordot(x, y, ([0, 1], [1, 0])), [np.sum(a * b.T)]),
        (jt.kron(x, y.imag), np.kron(a, b.imag)),
    ]:
        assert isinstance(got, nn.ComplexNumber)
        np.testing.assert_allclose(got.numpy(), expected)


@pytest.mark.parametrize("dtype", ["int32", "float16"])
def test_a_complex_number_keeps_the_dtype_of_its_parts(dtype):
    x = nn.ComplexNumber(jt.array([1, 2], dtype), jt.array([3, 4], dtype))
    assert (x * x).dtype == dtype
    assert (x * x).numpy().tolist() == [-8 + 6j, -12 + 16j]


def test_mixed_precision_leaves_a_complex_number_alone():
    x = nn.ComplexNumber(var(numbers(2, 2)))
    with jt.flag_scope(auto_mixed_precision_level=6):
        results = x * x.real, x @ x.real, x.exp(), x.norm(), x.fft2(), nn.polar(x.real, x.imag), jt.linalg.inv(x)
    assert {result.dtype for result in results} == {"float64"}


@pytest.mark.parametrize("cover", [nn.ComplexNumber, lambda x: x])
@pytest.mark.parametrize(
    ("ours", "theirs"), [(vjp, torch.autograd.functional.vjp), (jvp, torch.autograd.functional.jvp)]
)
def test_jacobian_products_are_pytorchs(ours, theirs, cover):
    def function(x):
        return (x @ x.conj()).exp()

    a, v = numbers(3, 3), numbers(3, 3, seed=1)
    results = ours(function, cover(var(a)), cover(var(v)))
    for got, expected in zip(results, theirs(function, torch.tensor(a), torch.tensor(v)), strict=True):
        np.testing.assert_allclose(got.numpy(), expected.resolve_conj().numpy())
