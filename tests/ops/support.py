"""What the operators' tests share: inputs, and comparisons with NumPy, finite differences and PyTorch."""

import numpy as np

import jute as jt

INF, NAN = float("inf"), float("nan")
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES = ["bool", *INTEGERS, "float16", "float32", "float64"]  # NumPy has no bfloat16.
TOLERANCES = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-11}


def noise(*shape, seed=0, dtype="float64"):
    """Normal floats, or small integers."""
    rng = np.random.default_rng([seed, *shape])
    if np.dtype(dtype).kind == "f":
        return rng.standard_normal(shape).astype(dtype)
    return rng.integers(0 if np.dtype(dtype).kind in "ub" else -9, 2 if dtype == "bool" else 10, shape).astype(dtype)


def counting(*shape):
    return np.arange(np.prod(shape), dtype="float32").reshape(shape)


def var(data, dtype=None):
    """A Var with exactly an ndarray's dtype. Lists narrow to 32 bits."""
    return jt.array(data, dtype or (data.dtype.name if isinstance(data, np.ndarray) else None))


def check(got, expected, dtype=None, tolerance=None):
    """Compares shape and values, and the dtype if one is named. A scalar has shape [1], and NaN equals NaN."""
    values, expected = got.numpy(), np.atleast_1d(expected)
    assert values.shape == expected.shape
    assert dtype is None or str(got.dtype) == dtype
    if values.dtype.kind == "f":
        tolerance = TOLERANCES[values.dtype.name] if tolerance is None else tolerance
        np.testing.assert_allclose(values.astype("float64"), expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(values, expected)


def same(got, expected):
    """`check`, with the expected array's own dtype."""
    check(got, expected, np.asarray(expected).dtype.name)


def gradient(function, data):
    x = var(data)
    return jt.grad(function(x), x)


def check_gradients(function, *arrays, order=2):
    """Compares each input's gradient with central differences along a random direction, in float64."""

    def weighted_gradients(inputs):
        output = function(*inputs)
        return jt.grad(output * var(noise(*output.shape, seed=order + 10)), list(inputs))

    inputs = [var(array) for array in arrays]
    gradients = weighted_gradients(inputs)
    jt.sync(gradients)
    for position, array in enumerate(arrays):
        step = noise(*array.shape, seed=position + 20) * 1e-6
        up, down = (
            function(*inputs[:position], var(array + move), *inputs[position + 1 :]).numpy() for move in (step, -step)
        )
        slope = ((up - down) * noise(*up.shape, seed=order + 10)).sum() / 2e-6
        assert tuple(gradients[position].shape) == array.shape
        np.testing.assert_allclose((gradients[position].numpy() * step).sum() / 1e-6, slope, rtol=1e-5, atol=1e-6)
    if order > 1:

        def all_gradients(*inputs):
            # Squaring gives even a linear operator a second derivative.
            output = function(*inputs)
            return jt.concat([part.flatten() for part in jt.grad(output * output, list(inputs))])

        check_gradients(all_gradients, *arrays, order=order - 1)


def check_against_torch(function, reference, *arrays, tolerance=None):
    """Compares the value and every gradient. `reference` gets torch.nn.functional before the tensors."""
    import torch  # Here, because it takes seconds, and most files that import this module do not need it.

    inputs, tensors = [var(array) for array in arrays], [torch.tensor(array, requires_grad=True) for array in arrays]
    output, expected = function(*inputs), reference(torch.nn.functional, *tensors)
    upstream = noise(*expected.shape, seed=9, dtype=arrays[0].dtype)
    check(output, expected.detach().numpy(), arrays[0].dtype.name, tolerance)
    gradients = jt.grad(output * var(np.atleast_1d(upstream)), inputs)
    for got, wanted in zip(gradients, torch.autograd.grad(expected, tensors, torch.tensor(upstream)), strict=True):
        check(got, wanted.numpy(), tolerance=tolerance)


def launches(*outputs):
    before = jt.stats()["kernels_launched"]
    jt.sync(list(outputs))
    return jt.stats()["kernels_launched"] - before
