"""Each family of translations gives eager PyTorch's values, gradients and errors, with no fallback."""

import math

import pytest

from .support import compiled, counted, torch

F, linalg, special = torch.nn.functional, torch.linalg, torch.special
EDGES = [-math.inf, -30.0, -2.5, -1.0, -0.0, 0.0, 0.3, 1.0, 7.5, 30.0, math.inf, math.nan]


def with_gradients(function, arguments):
    results = function(*arguments)
    inputs, outputs = ([x for x in each if x.requires_grad] for each in (arguments, results))
    upstream = [torch.linspace(-1, 2, x.numel()).reshape(x.shape).to(x.dtype) for x in outputs]
    return results, torch.autograd.grad(outputs, inputs, upstream) if inputs else ()


def assert_translated(function, *arguments, **tolerances):
    results, fallbacks = counted("torch_fallbacks", with_gradients, compiled(function, fullgraph=True), arguments)
    torch.testing.assert_close(results, with_gradients(function, arguments), equal_nan=True, **tolerances)
    assert fallbacks == 0


def test_elementwise_operators_at_their_edges():
    def function(x, y):
        rounded = x.round(decimals=1), x.round(decimals=-1), x // y, x // 0.1, x.div(y, rounding_mode="trunc")
        return *rounded, x.signbit(), 1 / x.copysign(y), x.angle(), x.half().copysign(-2)

    assert_translated(function, torch.tensor(EDGES)[:, None], torch.tensor(EDGES))


def test_shifts_past_the_width():
    assert_translated(
        lambda x, n: (x << n, x >> n, x >> 2), torch.tensor([[-9], [9]]).int(), torch.tensor([0, 3, 32, -1]).int()
    )


def test_special_functions_at_their_edges():
    names = "i0e i1e bessel_j0 bessel_j1 bessel_y0 bessel_y1 erfcx ndtri log_ndtr"
    names += " modified_bessel_k0 scaled_modified_bessel_k1 spherical_bessel_j0"
    functions = [getattr(special, name) for name in names.split()]
    assert_translated(lambda x: [function(x) for function in functions], torch.tensor(EDGES))

    def function(x, y):
        return x.i0(), special.i1(x), special.zeta(y + 1, x), x.digamma(), x.polygamma(2), y.igammac(x)

    assert_translated(function, (torch.rand(5) + 0.5).requires_grad_(), torch.rand(5) + 0.5, rtol=1e-4, atol=1e-5)


def test_polynomials_inside_and_outside_their_interval():
    functions = [getattr(special, name) for name in dir(special) if "polynomial" in name]
    x, degrees = torch.tensor([-3, -1, -0.4, 0, 0.7, 1, 2.5]).double(), torch.tensor([-1, 0, 1, 2, 5.5, 12]).double()
    assert len(functions) == 12
    assert_translated(lambda x, n: [function(x, n) for function in functions], x[:, None], degrees)


def test_ranks_with_ties_and_nan():
    def function(x, keys):
        medians = *x.median(1), *x[:2].nanmedian(1), x.nanmedian(1).values, x.median(), x.nanmedian()
        searches = torch.searchsorted(keys, x, side="right"), torch.bucketize(x, keys), torch.searchsorted(keys, 2)
        return *medians, *searches, *x.cummax(1), *x.cummin(0), x.topk(2).values, x.kthvalue(2, 0).values, *x[0].mode()

    x = torch.tensor([[3, 1, 3, 1, 2, 0], [5, math.nan, 4, math.nan, 2, 2], [math.nan] * 6])
    assert_translated(function, x, torch.tensor([1, 2, 2, 4]))


def test_scatters():
    def function(x, src, index):
        spread = index[:, None].expand(src.shape)
        reduced = x.scatter_reduce(0, spread, src, "amax"), x.index_reduce(0, index, src, "mean", include_self=False)
        others = x.put(index - 1, src[:, 0], accumulate=True), x.diagonal_scatter(src[0, :2], 1), x.unfold(0, 2, 2) * 2
        return *reduced, *others, x.masked_scatter(x > 0, src), (x > 0).nonzero_static(size=12)

    x, src = (torch.randn(4, 3, requires_grad=True) for _ in range(2))
    assert_translated(function, x, src, torch.tensor([2, 0, 2, 1]))


def test_assigning_to_slices_takes_no_fallback():
    def function(x, y):
        x = x * 2
        x[:, 1:3] = y
        x[1:, ::2][:, 1:] += 1
        x[:, 3:].t()[0] = y[:, 0]
        return x, F.pad(x[None], (1, 2, 1, 0), "circular")

    assert_translated(function, torch.randn(3, 5, requires_grad=True), torch.randn(3, 2, requires_grad=True))


def test_empty_results_take_no_fallback():
    def function(x, index):
        return x.gather(0, index), linalg.pinv(x[:0]), *linalg.lu(x[None][:0])

    assert_translated(function, torch.randn(3, 3, requires_grad=True), torch.zeros(0, dtype=torch.int64))


def test_a_masked_scatter_with_too_few_values_raises():
    with pytest.raises(IndexError):
        compiled(torch.masked_scatter)(torch.zeros(4), torch.ones(4, dtype=torch.bool), torch.ones(3))


def test_sampling_padding_and_distances():
    def function(x, grid):
        sampled = F.grid_sample(x, grid, padding_mode="reflection", align_corners=False)
        return (
            sampled,
            F.pad(x, (2, -1, 0, 1), "replicate"),
            F.adaptive_max_pool2d(x, (3, 2)),
            torch.cdist(x, x[0] * 2, 3),
        )

    assert_translated(
        function, torch.randn(2, 2, 4, 5, requires_grad=True), torch.randn(2, 3, 2, 2, requires_grad=True)
    )


def test_solvers():
    def function(a, b):
        solutions = linalg.solve_ex(a, b)[0], linalg.solve_triangular(a, b.mT, upper=True, left=False)
        factors = *linalg.lu(b), *linalg.qr(b), linalg.cholesky_ex(a @ a.mT, upper=True)[0]
        return *solutions, *factors, linalg.inv_ex(a)[0], *a.slogdet(), a.det(), a.mT.det(), linalg.pinv(b)

    assert_translated(function, *(torch.randn(2, 3, n, dtype=torch.float64, requires_grad=True) for n in (3, 2)))


def test_a_pseudo_inverse_drops_what_its_tolerances_say():
    def function(a):
        return (
            linalg.pinv(a),
            linalg.pinv(a, atol=0.5),
            linalg.pinv(a, rtol=0.3),
            linalg.pinv(a + a.triu(1), hermitian=True),
        )

    assert_translated(function, torch.tensor([[4.0, 1, 0, 0], [1, 1, 0, 0], [0, 0, 0.1, 0], [0, 0, 0, 1e-9]]))


def test_a_pivot_out_of_range_raises():
    with pytest.raises(ValueError, match="a pivot is 3; expected 1 to 2"):
        compiled(lambda a, pivots: linalg.lu_solve(a, pivots, a))(torch.eye(2), torch.tensor([3, 2]).int())


def test_a_matrix_with_no_answer_gives_its_status_or_pytorchs_error():
    a = torch.tensor([[[2.0, 1], [1, 2]], [[1, 2], [2, 4]], [[0, 0], [0, 1]]])
    assert_translated(lambda a: (linalg.inv_ex(a).info, linalg.cholesky_ex(a).info, *a.slogdet()), a)
    for function in linalg.inv, linalg.cholesky, lambda a: linalg.inv_ex(a, check_errors=True):
        with pytest.raises(linalg.LinAlgError, match="Batch element 1"):
            compiled(lambda a: function(a))(a)  # noqa: B023


def test_checking_a_status_is_no_fallback():
    assert_translated(lambda a: [linalg.inv(a)], torch.tensor([[2.0, 1], [1, 3]]))


def test_fourier_transforms():
    def function(x):
        bins = torch.fft.rfft2(x, norm="ortho")
        return bins, torch.fft.irfft(bins, 5), torch.fft.ifft(x, dim=0), torch.fft.hfft(bins, norm="forward")

    assert_translated(function, torch.randn(3, 6, requires_grad=True))


def test_complex_arithmetic_on_a_conjugated_input():
    def function(z, x):
        rotated = z * torch.polar(x.abs(), x) + torch.view_as_complex(x[:, None].repeat(1, 2))
        return torch.view_as_real(rotated / z), rotated.abs(), rotated.angle(), torch.complex(x, x * 2) * 1j

    z, x = torch.randn(5, dtype=torch.complex64).conj().requires_grad_(), torch.randn(5, requires_grad=True)
    assert_translated(function, z, x)


def test_a_backward_graph_may_check_a_solvers_status():
    def spectrum(x):
        return linalg.eigvals(x).abs().square().sum()

    x = torch.randn(4, 4, requires_grad=True)
    torch.testing.assert_close(torch.autograd.grad(compiled(spectrum)(x), x), torch.autograd.grad(spectrum(x), x))
