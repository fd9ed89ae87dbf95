"""Factorisations against NumPy, and their gradients against finite differences."""

import contextlib

import numpy as np
import pytest

import jute as jt
from jute import linalg
from jute.nn import ComplexNumber, view_as_complex

from .support import check, check_gradients, noise, same, var


def positive_definite(a):
    return a @ np.swapaxes(a, -1, -2) + np.eye(a.shape[-1], dtype=a.dtype)


def complex_pair(*shape):
    packed = noise(*shape, 2)
    return view_as_complex(var(packed)), packed[..., 0] + 1j * packed[..., 1]


def flat(*parts):
    return jt.concat([(part.value if isinstance(part, ComplexNumber) else part).flatten() for part in parts])


@pytest.mark.parametrize("shape", [(1, 1), (2, 3, 5, 5), (150, 150)])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-3), ("float64", 1e-9)])
def test_square_matrices_give_numpys_results(shape, dtype, tolerance):
    a = noise(*shape, dtype=dtype) / np.sqrt(shape[-1]).astype(dtype) + 2 * np.eye(shape[-1], dtype=dtype)[::-1]
    b, symmetric = noise(*shape[:-1], 300, dtype=dtype), positive_definite(a)
    pairs = [
        (linalg.inv(var(a)), np.linalg.inv(a)),
        (linalg.solve(var(a), var(b)), np.linalg.solve(a, b)),
        (linalg.solve(var(a), var(b[..., 0])), np.linalg.solve(a, b)[..., 0]),
        (linalg.det(var(a / 2)), np.linalg.det(a / 2)),
        (linalg.cholesky(var(symmetric)), np.linalg.cholesky(symmetric)),
        (linalg.cholesky(var(np.triu(symmetric)), upper=True), np.swapaxes(np.linalg.cholesky(symmetric), -1, -2)),
        *zip(linalg.slogdet(var(a)), np.linalg.slogdet(a), strict=True),
        *zip(linalg.eigh(var(a)), np.linalg.eigh(a), strict=True),
    ]
    for got, expected in pairs:
        check(got, expected, dtype, tolerance)


@pytest.mark.parametrize("shape", [(2, 5, 3), (2, 3, 5), (60, 70)])
def test_factors_have_lapacks_signs(shape):
    a = noise(*shape)
    z, complex_a = complex_pair(*shape)
    check(linalg.pinv(var(a)), np.linalg.pinv(a))
    for got, expected in [
        *zip(linalg.qr(var(a)), np.linalg.qr(a), strict=True),
        *zip(linalg.svd(var(a)), np.linalg.svd(a, full_matrices=False), strict=True),
        *zip(linalg.complex_qr(z), np.linalg.qr(complex_a), strict=True),
        *zip(linalg.complex_svd(z), np.linalg.svd(complex_a, full_matrices=False), strict=True),
    ]:
        np.testing.assert_allclose(got.numpy(), expected, atol=1e-10)


def test_complex_inverses_and_eigenvectors():
    z, a = complex_pair(2, 5, 5)
    np.testing.assert_allclose(linalg.complex_inv(z).numpy(), np.linalg.inv(a), atol=1e-10)
    for matrix, data in [(z, a), (z.real, a.real)]:
        values, vectors = (part.numpy() for part in linalg.eig(matrix))
        np.testing.assert_allclose(data @ vectors, vectors * values[:, None], atol=1e-10)


# Past 75 rows LAPACK takes another algorithm, in which rounding decides the order of `eig`'s values.
@pytest.mark.parametrize("shape", [(1, 1), (4, 7, 7), (70, 70)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_eigensystems_have_numpys_order_and_phases(shape, dtype):
    a = noise(*shape, dtype=dtype)
    z = a + 1j * noise(*shape, seed=1, dtype=dtype)
    for got, expected in [
        *zip(linalg.eig(ComplexNumber(var(z.real), var(z.imag))), np.linalg.eig(z), strict=True),
        *zip(linalg.eigh(var(a)), np.linalg.eigh(a), strict=True),
    ]:
        np.testing.assert_allclose(got.numpy(), expected, atol=1e-6 if dtype == "float32" else 1e-10)


@pytest.mark.parametrize("size", [3, 40])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_has_no_answer_and_prints_nothing(size, bad, capfd):
    batch = noise(2, size, size)
    batch[1, 2, 1] = bad
    for factorise in linalg.svd, linalg.eig:
        with pytest.raises(ValueError, match="matrix 1 of the batch holds an infinity or NaN"):
            factorise(var(batch))[0].numpy()
    # As in NumPy, `eigh` either fails to converge or gives NaN.
    with contextlib.suppress(ValueError):
        assert np.isnan(linalg.eigh(var(batch))[0].numpy()[1]).any()
    assert capfd.readouterr() == ("", "")


@pytest.mark.cpu_only("CUDA does not survive fork")
def test_lapack_loads_at_first_use_and_serves_threads_and_forked_children(run_python):
    source = """
        import os, pathlib, signal, threading
        import numpy as np
        import jute as jt

        a = np.random.default_rng(0).standard_normal((200, 200))
        expected, failures = np.linalg.svd(a)[0], []

        def is_right():
            return np.allclose(jt.linalg.svd(jt.array(a, "float64"))[0].numpy(), expected)

        def is_loaded():
            return "libjute_lapack" in pathlib.Path("/proc/self/maps").read_text()

        signal.alarm(100)
        assert not is_loaded() and is_right() and is_loaded()
        threads = [threading.Thread(target=lambda: failures.extend(not is_right() for _ in range(5))) for _ in "ab"]
        for thread in threads:
            thread.start()
        for _ in range(4):
            if (child := os.fork()) == 0:
                signal.alarm(100)
                os._exit(not is_right())
            assert os.waitpid(child, 0)[1] == 0
        for thread in threads:
            thread.join()
        assert failures == [False] * 10
    """
    run_python(source, JUTE_NUM_THREADS="2")


def symmetrised(x):
    return x @ x.transpose(-1, -2) + jt.array(np.eye(5), "float64")


def without_phase(u, s, vh):
    """What an SVD decides, whatever the phases of its vectors."""
    return flat(u.norm(), s, vh.norm(), u @ vh)


@pytest.mark.parametrize(
    ("function", "shapes", "order"),
    [
        (linalg.inv, [(2, 5, 5)], 2),
        (linalg.det, [(2, 5, 5)], 2),
        (lambda a: linalg.slogdet(a)[1], [(2, 5, 5)], 1),
        (linalg.solve, [(5, 5), (2, 5, 5)], 1),
        (linalg.pinv, [(2, 6, 5)], 1),
        (linalg.pinv, [(2, 5, 6)], 1),
        (lambda a: linalg.cholesky(symmetrised(a)), [(2, 5, 5)], 1),
        (lambda a: flat(*linalg.eigh(symmetrised(a))), [(2, 5, 5)], 1),
        (lambda a: flat(*linalg.qr(a)), [(2, 6, 5)], 1),
        (lambda a: flat(*linalg.svd(a)), [(2, 6, 5)], 1),
        (lambda a: linalg.svd(a)[1], [(2, 6, 5)], 1),
        (lambda a: flat(*linalg.qr(view_as_complex(a))), [(6, 5, 2)], 1),
        (lambda a: flat(*linalg.qr(view_as_complex(a))), [(5, 6, 2)], 1),
        (lambda a: without_phase(*linalg.svd(view_as_complex(a))), [(5, 6, 2)], 1),
        (lambda a: flat((parts := linalg.eig(view_as_complex(a)))[0], parts[1].norm()), [(5, 5, 2)], 1),
    ],
)
def test_gradients(function, shapes, order):
    check_gradients(function, *[noise(*shape) for shape in shapes], order=order)


def test_a_singular_matrix_has_a_determinant_with_a_gradient_and_a_pseudo_inverse():
    a = jt.array([[1.0, 2.0], [2.0, 4.0]])
    check(linalg.det(a), 0)
    check(jt.grad(linalg.det(a), a), [[4, -2], [-2, 1]])
    check(jt.concat(linalg.slogdet(a)), [0, -np.inf])
    check(linalg.pinv(a), np.linalg.pinv(a.numpy().astype("float64")))


def test_other_dtypes_and_empty_matrices():
    same(linalg.inv(jt.array([[2, 0], [0, 4]])), np.float32([[0.5, 0], [0, 0.25]]))
    same(linalg.inv(jt.array([[2, 0], [0, 4]], "float16")), np.float16([[0.5, 0], [0, 0.25]]))
    check(linalg.det(jt.zeros(3, 0, 0)), [1, 1, 1])
    assert linalg.inv(jt.zeros(0, 4, 4)).shape == (0, 4, 4)
    assert [part.shape for part in linalg.svd(jt.zeros(3, 0))] == [(3, 0), (0,), (0, 0)]


def test_a_matrix_without_an_answer_raises_with_its_line():
    batch = jt.array([np.eye(2), np.ones((2, 2))])
    with pytest.raises(ValueError, match=r"inv at .*test_linalg.py:\d+: matrix 1 of the batch is singular"):
        linalg.inv(batch).sync()
    with pytest.raises(ValueError, match="the matrix is not positive definite"):
        linalg.cholesky(-batch[0]).sync()
    with pytest.raises(ValueError, match="infinity or NaN"):
        linalg.svd(batch / 0)[0].sync()
    with pytest.raises(ValueError, match=r"det: shape \[2, 3\] should end in a square matrix"):
        linalg.det(jt.ones(2, 3))
    with pytest.raises(ValueError, match="b should have 2 rows"):
        linalg.solve(batch, jt.ones(3))


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bij,bjk->bik", [(2, 5, 6), (2, 6, 7)]),
        ("b h i d, b h j d -> b i h j", [(2, 3, 5, 6), (2, 3, 7, 6)]),
        ("ii", [(5, 5)]),
        ("iij->ji", [(5, 5, 6)]),
        ("ba", [(5, 6)]),
        ("i,j", [(5,), (6,)]),
        ("...ij,...jk", [(3, 1, 5, 6), (2, 6, 7)]),
        ("i...j,j->...", [(2, 3, 5), (5,)]),
        ("ij,ij->i", [(5, 1), (5, 6)]),
        ("ij,jk,kl,l->i", [(5, 6), (6, 7), (7, 8), (8,)]),
        ("ij,jk->ik", [(5, 0), (0, 7)]),
    ],
)
def test_einsum_is_numpys(equation, shapes):
    arrays = [noise(*shape) for shape in shapes]
    same(jt.einsum(equation, *map(var, arrays)), np.einsum(equation, *arrays))


def test_einsum_takes_integers_scalars_and_lists_and_has_gradients():
    a = noise(5, 6, dtype="int32")
    same(linalg.einsum("ij,kj,->ik", [var(a), var(a), jt.array(2)]), 2 * a @ a.T)
    check_gradients(lambda a, b: jt.einsum("iij,jk->ki", a, b), noise(5, 5, 6), noise(6, 7), order=1)


def test_einsum_never_forms_a_large_product_that_it_can_avoid():
    left, right = jt.ones(300_000, 5), jt.ones(5, 300_000)
    check(jt.einsum("ij,jk,k->i", left, right, jt.ones(300_000))[:1], 1_500_000)


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ij", "has 1 terms, but there are 2 operands"),
        ("ij,j", r"does not fit operand 1, of shape \[2, 3\]"),
        ("ij,jk", '"j" has size 2 in operand 1, but size 3 before'),
        ("ij,ij->k", "must stand there once"),
        ("ij,ij->ii", "must stand there once"),
        ("i.j,ij", "only letters"),
        ("...abc,ij", "does not fit operand 0"),
    ],
)
def test_einsum_refuses(equation, message):
    with pytest.raises(ValueError, match=message):
        jt.einsum(equation, jt.ones(2, 3), jt.ones(2, 3))
