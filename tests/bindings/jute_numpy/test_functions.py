# ruff: noqa: E501
"""Each expression gives what it gives in NumPy: the values, shapes, dtypes, and whether a result is a view."""

import warnings

import numpy
import pytest

import jute as jt
import jute.numpy


def inputs():
    rng = numpy.random.default_rng(0)
    return {
        "m": rng.standard_normal((5, 6)),
        "s": rng.standard_normal((6, 6)) + 4 * numpy.eye(6),
        "t": rng.standard_normal((3, 5, 6)),
        "v": rng.standard_normal(6),
        "f": rng.standard_normal(6).astype("float32"),
        "z": rng.standard_normal(6) + 1j * rng.standard_normal(6),
        "i": rng.integers(0, 5, 6),
        "u": rng.integers(0, 200, 6).astype("uint8"),
        "b": rng.random((5, 6)) < 0.5,
        "odd": numpy.array([-numpy.inf, -1.5, -0.0, 0.5, numpy.nan, numpy.inf]),
    }


# jute runs these. A line has several, so that they share a compilation.
OWN = """
m + v, m - 1, 2 * m, m / i.clip(1), m // 0.3, m % 0.3, abs(m) ** v, 2**i, -u, +m, ~b, b & b[0], b ^ True, i << 2, u >> 1
f + 1.5, f + np.float64(1.5), u + 1, u * f, i * f, u + i, u / 300, b + b, b * 0.1, i**2, i**0.5, z * f, f * 1j, divmod(m, 2)
m > v, u < -1, i == 3.0, z != z, m + [1, 2, 3, 4, 5, 6], (1, 2, 3, 4, 5, 6) * m, numpy.arange(6) + m, numpy.float32(2) * f
np.sqrt(i), np.exp(u), np.sin(f), np.log1p(abs(z)), np.arctan2(m, v), np.hypot(i, 2), np.rint(m * 3), np.exp(z), np.abs(z)
np.signbit(odd), np.copysign(2, odd), np.nextafter(odd, 1), np.logaddexp(odd, odd[::-1]), np.fmax(odd, 0), np.sign(odd)
np.heaviside(odd, 0.3), np.exp2(v), np.float_power(i, 2), np.reciprocal(v), np.conj(z), np.angle(z, deg=True), np.sinc(i / 2)
np.where(b, m, 0), np.where(b, 1, 0.5), np.where(b), np.select([m > 1, m > 0], [m, 2 * m], -1), np.nan_to_num(odd)
np.clip(m, -1, v**2), m.clip(min=0), u.clip(-5, 1000), np.round(m, 2), np.round(m * 100, -1), np.isclose(odd, odd)
np.add(m, v, out=np.zeros((5, 6), "float32")), np.sqrt(m, out=np.ones((5, 6)), where=m > 0), np.add(u, u, dtype="int32")
np.add.reduce(m), np.maximum.reduce(t, (0, 2)), np.logical_and.reduce(b, 1), np.bitwise_or.reduce(u), np.add.outer(v, i)
np.add.accumulate(m, 1), np.maximum.accumulate(v), np.multiply.accumulate(i + 1), np.minimum.outer(m, v)
m.sum(), m.sum(0), np.sum(t, axis=(0, -1), keepdims=True), u.sum(), b.sum(1), z.sum(), np.sum(m, where=b), np.sum(m, ())
m.prod(1), t.max(), m.min(0), np.max(m, 1, initial=0.5), np.ptp(m, 0), b.any(0), m.all(), np.count_nonzero(b, 1), np.amin(i)
m.mean(), i.mean(), f.mean(), z.mean(), m.std(0), np.var(t, (0, 1), ddof=1), z.var(), np.average(m, 1, abs(v))
m.argmax(), t.argmin(1), np.argmax(m, keepdims=True), np.nansum(odd[1:-1]), np.nanmean(odd[1:-1]), m.trace(1)
m.cumsum(), u.cumsum(), np.cumprod(m, 0), np.cumulative_sum(m, axis=1, include_initial=True)
np.allclose(m, m + 1e-12), np.array_equal(m, m.T), np.array_equal(odd, odd, equal_nan=True), 3 in i, len(m)
np.zeros((2, 3)), np.ones(3, int), np.full(2, 7), np.full((2, 6), v), np.zeros_like(u), np.full_like(f, 2), np.ndarray(0)
np.arange(5), np.arange(1, 2, 0.1), np.arange(9, 2, -3, dtype="int8"), np.arange(3.0), np.arange(4, 2)
np.linspace(0, 1, 7), np.linspace(2, 3, 4, endpoint=False, retstep=True), np.logspace(0, 2, 3), np.linspace(0, 9, 4, dtype=int)
np.eye(3, 4, 1), np.identity(2), np.tri(3), np.tril(m, 1), np.triu(t, -1), np.diag(v, -2), np.diag(m, 1)
np.meshgrid(v, i[:3]), np.mgrid[0:3, 1:2:3j], np.ogrid[:2, :3], np.mgrid[1:5:2], np.indices((2, 3))
np.fromfunction(lambda r, c: r * 10 + c, (2, 3)), np.array([m.sum(), 2, v[0] * 2]), np.array([[v.max()], [1]], "float32")
np.array(m), np.asarray(m), np.asarray(m, "float32"), np.array(3), np.array(v, ndmin=3), m.astype(int), m.copy(), z.astype(bool)
m.T, t.mT, t.transpose(1, 0, 2), np.moveaxis(t, 0, -1), t.swapaxes(0, 2), m[None].squeeze(), np.expand_dims(m, (0, 2))
m.reshape(3, -1), m.T.reshape(-1), t[:, 1:3].reshape(3, 12), m.reshape(6, 5, order="F"), m.ravel(), m.T.ravel(), m.flatten()
np.flip(m), np.fliplr(m), np.rot90(m), m.diagonal(-1), np.broadcast_to(v, (2, 6)), np.atleast_2d(v), np.unstack(m, axis=1)
np.split(v, 3), np.array_split(m, [1, 4], 1), numpy.lib.stride_tricks.sliding_window_view(m, (2, 3)) + 0
z.real, z.imag, z[1].imag, z.view(float), m.view("int32"), v.view(complex), m[1:, ::-2] * 1, m.reshape(10, 3)[1:, 1] * 1
np.concatenate([m, t[0], b]), np.concatenate((m, v), None), np.stack([v, f], 1), np.vstack([m, v]), np.hstack([v, 1])
np.column_stack([v, m.T]), np.dstack([m, m]), np.append(v, i), np.roll(m, (1, -8), (0, 1)), np.roll(m, 2)
np.tile(v, (2, 2)), np.repeat(m, 2, 0), np.repeat(v, i), np.take(m, [1, -1], 1), np.take_along_axis(m, m.argsort(1), 1)
np.pad(m, 1), np.pad(m, ((1, 2), (0, 3)), "edge"), np.pad(v, 2, "reflect"), np.pad(v, (1, 4), "wrap")
m[i], m[:, i], m[i, i], t[0, :, [0, 1]], t[[0, 1], :, [2, 3]], t[..., [[0], [1]]], t[:, i[:, None], i], m[None, [1], ...]
m[b], t[:, b], m[b[:, 0]], m[b[:, 0], 2], m[True], m[[]], (m[b] * 2 + np.sin(m[b]))[1:], m[i[0]], m[i.argmax() % 5, 1:]
np.sort(m, 0), np.sort(odd), np.argsort(m, None), np.argwhere(b), np.flatnonzero(b), np.unique_counts(i), np.searchsorted(np.sort(v), m)
np.bincount(i), np.bincount(i, v, 9), np.histogram(m, 4), np.histogram(i, [0, 1, 3]), np.histogram(m, 3, (0, 1), True, m**2)
m @ v, v @ v, t @ s, m.dot(s), np.dot(t, t.mT), np.dot(2, v), i @ i, b @ b.T, z @ s, np.vdot(z, z), np.inner(m, m)
np.outer(v, i), np.tensordot(t, m), np.einsum("ijk,jk->i", t, m), np.einsum("ii->i", s), np.einsum("ii", s), np.kron(m, v[:2])
np.cross(m[:, :3], v[3:]), np.vecdot(m, v), np.linalg.matrix_power(s, 5), np.linalg.norm(m), np.linalg.norm(m, 1, 0)
np.diff(m, 2), np.diff(v, prepend=0), np.trapezoid(m, v), np.interp(m, np.sort(v), f), np.interp(0.1, [0, 1], [2, 4])
np.interp(odd, [-np.inf, 0, 1, np.inf], [2, 2, 3, 3]), np.interp(v, [-9, -1, 0, 1, 9], [np.inf, np.inf, 1, -np.inf, 2])
np.polyval(v, m), np.cov(m), np.cov(m, rowvar=False, bias=True), np.cov(v, f), np.corrcoef(m)
np.linalg.solve(s, v), np.linalg.eigh(s + s.T).eigenvalues, np.linalg.det(s), np.fft.fftshift(np.fft.fft2(m)), np.fft.fftfreq(5)
np.random.default_rng(1).normal(v, 2), np.random.RandomState(2).rand(3), np.shape(m), np.result_type(u, f), np.isscalar(v.sum())
[0] * i.max(), i.max() * (1, 2), numpy.int8(2) * u[0], numpy.float32(2) - v[1], numpy.float64(0) < v, np.kron(2, 3)
i.view(v.dtype), m.view(), np.tensordot(m, s, i.max() // 4), np.mgrid[-1 : 1 : i.max() * 1j], np.fft.fftfreq(i.max()), np.flip(v)
m[np.array(1)], m.flat == m[0, 1], next(m.flat), np.random.default_rng(i.max()).random(2), np.array([v[0], 2 * v[1]], "float32")
m[b].sum(), m[b].mean(), np.mean(i[i > 0]), b[m > 0].sum(), m[m > 9].sum(), m[m > 9].mean(), m[m > 0] + m[m > 0]
np.sort(v), np.argsort(i, stable=True), np.diff(i), np.einsum("i,i", v, f), np.add(v, 1, out=f), np.ptp(v), np.tanh(v[0])
numpy.sum(m, 0), numpy.exp(m), numpy.concatenate([v, v]), numpy.add.reduce(m), numpy.where(b, m, 0), numpy.linalg.norm(v)
""".strip().splitlines()

# NumPy runs these.
FALLBACKS = """
np.median(m, 0), np.percentile(v, [10, 90]), np.isin(i, [1, 2]), np.convolve(v, f), np.gradient(m)
np.frexp(v), np.gcd(i, 6), np.subtract.reduce(m), np.sort(z), m.compress([True, False], 0), np.r_[v, 1:3], np.sum(m, 0, None, None)
np.zeros((2, 3), order="F") + 1, np.pad(v, 2, "mean"), np.sum(np.zeros((0, 2)), 0), m + 2**70, np.trim_zeros(v), numpy.median(v)
np.reciprocal(i + 1), np.fmax(z, 1), z < z[::-1], np.maximum(z, 1), np.where(b, u, -1), m.T.ravel("K"), m.T.flatten("A")
np.sum(m, 0, out=i), np.add.reduce(u, out=np.array(0.0)), np.histogram(v, [0]), np.median(v)
""".strip().splitlines()

WRITES = """
m[1:, ::2] = v[:3]; m[0] *= 2; m.T[1] += 1; m[-1, -1] = 7; m[...] = m[::-1]
m[b] = 0; t[:, b] = 1; s[s > 0] *= 2; s[s < 0] = np.arange(int((s < 0).sum())); v[i] = f; t[0, :, [0, 1]] = 5
k = m > 0; m[k] = np.sqrt(m[k]) + t[0][k]; m[~k] -= 1; i[i > 1] = 2.7; u += u; f += v; i //= 2
np.add.at(v, i, 1); np.maximum.at(m, (i, i), f); np.subtract.at(s[1:], i, 2); np.multiply(t, 2, out=t, where=b)
z.real = 1; z.imag[2:] *= 3; m.flat[3] = 9; t.T.flat[:4] = [1, 2]; v.fill(3); f.sort(); i.shape = 2, 3; s @= s
np.fill_diagonal(m, 0); np.copyto(t, v, where=b); np.einsum("ii->i", s)[:] = 1; np.put(v, [0], 5); np.dot(s, s[0], out=v)
np.random.default_rng(0).shuffle(m); numpy.asarray(v)[0] = 3; np.split(t, 3)[1][...] = 0; np.trim_zeros(f)[1] = 4
m[m > 0] = m[m > 0] * 2; v[v > 0] = v[v > 0] - 1; s[s > 0] = s[s > 0][::-1]; t[t > 1] = t[t > 1] + t[t > 1]; np.add(f, v, f)
v.view(numpy.ma.MaskedArray)[0] = 5; m.view([("x", "f8"), ("y", "f8")])["y"] = 2; s.view(type=numpy.matrix)[1] *= 2
np.ravel(numpy.asarray(m))[0] = 1; np.flip(numpy.asarray(v))[0] = 2; np.reshape(numpy.asarray(s), -1)[1] = 3
np.ndarray(2, float, numpy.asarray(v))[1] = 4; row = m[np.array(1)]; row += 1; np.copyto(u, 200); np.copyto(f, 3)
np.real(numpy.asarray(z))[0] = 1; np.imag(numpy.asarray(z))[1] = 2; np.einsum("ii->i", numpy.asarray(s))[:] = 3; np.einsum("ji", m)[0] = 4
""".strip().splitlines()

ERRORS = (
    """
m + i[:2]; m[5]; m[0, 0, 0]; m[[0, 9]]; m[1.5]; m[b[0]]; m[..., ...]; m[::0]; m.reshape(4, 4); m.sum(2); m.transpose(0, 0)
m @ m; np.concatenate([m, v]); np.stack([m, v]); np.zeros(-1); np.zeros((0,)).max(); bool(m); float(v); len(v.sum()); ~m; -b
u + 300; i ** -1; m << 1; np.linalg.inv(np.zeros((2, 2))); np.array([v, i[:2]]); np.ones(2, "nonsense"); iter(v[0]); hash(v)
i.__iadd__(0.5); v.__iadd__(m); m.__setitem__(0, i[:2]); u.__setitem__(0, 300); np.broadcast_to(v, (2, 6)).fill(0); np.add(m)
i.__setitem__(0, np.nan); m.T.reshape(-1, copy=False); np.asarray([1], copy=False); np.split(v, 4); np.linspace(0, 1, -1)
[1] * v[0]; np.add(m[:1], 1, out=v); np.add(f, v, casting="no"); np.add.reduce(m, out=m); np.sum(v, where=b); u.max(initial=-1)
np.copyto(u, 300); np.copyto(b, 1)
""".strip()
    .replace("\n", "; ")
    .split("; ")
)


def namespace(library, is_eager=False):
    arrays = {name: library.array(array) for name, array in inputs().items()}
    for array in arrays.values():
        for _ in range(20 * is_eager):
            array[(0,) * array.ndim]
    return arrays | {"np": library, "numpy": numpy}


def describe(result):
    """Turns a nest of results into a list of ndarrays."""
    if isinstance(result, list | tuple):
        return [array for item in result for array in describe(item)]
    return [numpy.asarray(result)]


def assert_same(got, wanted):
    for place, (ours, theirs) in enumerate(zip(describe(got), describe(wanted), strict=True)):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), f"result {place}"
        if theirs.dtype.kind in "fc":
            tolerance = 200 * numpy.finfo(theirs.dtype).eps
            numpy.testing.assert_allclose(ours, theirs, tolerance, tolerance, err_msg=f"result {place}")
        else:
            numpy.testing.assert_array_equal(ours, theirs, err_msg=f"result {place}")


@pytest.fixture(autouse=True)
def quiet():
    with warnings.catch_warnings(), numpy.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


@pytest.mark.parametrize("is_eager", [False, True])
@pytest.mark.parametrize("line", OWN + FALLBACKS)
def test_an_expression_gives_numpys_answer(line, is_eager):
    ours, theirs = namespace(jute.numpy, is_eager), namespace(numpy)
    before = jt.stats()["numpy_fallbacks"]
    got, wanted = eval(line, ours), eval(line, theirs)
    assert (jt.stats()["numpy_fallbacks"] > before) == (line in FALLBACKS)
    for result, expected in zip(got, wanted, strict=True):
        assert isinstance(result, jute.numpy.ndarray) or not isinstance(expected, numpy.ndarray | numpy.generic)
    assert_same(got, wanted)

    # Only a view follows a later write.
    for names in ours, theirs:
        for name in inputs():
            names[name][...] = 1
    assert_same(got, wanted)


@pytest.mark.parametrize("name", ["exp", "sinh", "cosh", "tanh", "arcsin", "arccos", "arcsinh", "arccosh", "arctanh"])
def test_complex_infinities_and_nans_give_what_c_gives(name):
    parts = [0.0, 0.5, -2.0, numpy.inf, -numpy.inf, numpy.nan]
    z = numpy.array([complex(real, imag) for real in parts for imag in parts])
    got, wanted = numpy.asarray(getattr(jute.numpy, name)(jute.numpy.array(z))), getattr(numpy, name)(z)
    for part in numpy.real, numpy.imag:  # C leaves the signs open beside a NaN.
        ours, theirs = (numpy.where(numpy.isnan(wanted), abs(part(w)), part(w)) for w in (got, wanted))
        numpy.testing.assert_allclose(ours, theirs, atol=1e-15)


def test_a_range_of_dates_is_numpys():
    days = numpy.datetime64("2020-01-01"), numpy.datetime64("2020-01-03")
    numpy.testing.assert_array_equal(jute.numpy.arange(*days), numpy.arange(*days))


def test_complex_expm1_of_negative_zero_is_positive_as_the_standard_says():
    assert not numpy.signbit(complex(jute.numpy.expm1(jute.numpy.array(complex(-0.0, 0.0)))).real)


@pytest.mark.parametrize("is_eager", [False, True])
@pytest.mark.parametrize("line", WRITES)
def test_writes_leave_what_they_leave_in_numpy(line, is_eager):
    ours, theirs = namespace(jute.numpy, is_eager), namespace(numpy)
    exec(line, ours)
    exec(line, theirs)
    assert_same([ours[name] for name in inputs()], [theirs[name] for name in inputs()])


@pytest.mark.parametrize("is_eager", [False, True])
@pytest.mark.parametrize("mistake", ERRORS)
def test_bad_input_raises_numpys_error_at_the_call(mistake, is_eager):
    with pytest.raises(Exception) as theirs:
        eval(mistake, namespace(numpy))
    public = next(kind for kind in theirs.type.__mro__ if not kind.__module__.startswith("numpy._core"))
    with pytest.raises(public):
        eval(mistake, namespace(jute.numpy, is_eager))
