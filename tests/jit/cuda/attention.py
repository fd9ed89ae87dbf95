"""What the tests of attention on tensor cores share, for the generated kernels and for cuDNN."""

import numpy as np

import jute as jt

# The largest error, as a share of a result's largest element. float32 is rounded to TF32.
TOLERANCES = {"float32": 2e-3, "float16": 3e-3, "bfloat16": 2e-2}


def operands(query, keys, value_width, dtype):
    """Returns query, key and value."""
    rng = np.random.default_rng(query)
    shapes = query, (*query[:2], keys, query[3]), (*query[:2], keys, value_width)
    return [jt.array(rng.standard_normal(shape), dtype).sync() for shape in shapes]


def attend(inputs, mask=None, **options):
    """Returns the output, and the gradients of the sum of its squares."""
    output = jt.attention.scaled_dot_product_attention(*inputs, None if mask is None else jt.array(mask), **options)
    return [output, *jt.grad(output.sqr(), inputs)]


def assert_close(results, expected, dtype):
    for index, (got, wanted) in enumerate(zip(results, expected, strict=True)):
        assert got.dtype == dtype
        allowed = TOLERANCES[dtype] * np.abs(wanted).max()
        np.testing.assert_allclose(got.float32().numpy(), wanted, 0, allowed, False, f"result {index}")


def results_of_torch(inputs, mask=None, **options):
    import torch

    tensors = [torch.tensor(x.float64().numpy(), requires_grad=True) for x in inputs]
    bias = None if mask is None else torch.tensor(mask).double()
    output = torch.nn.functional.scaled_dot_product_attention(*tensors, bias, **options)
    return [x.detach().numpy() for x in (output, *torch.autograd.grad(output.square().sum(), tensors))]


def check_against_torch(inputs, mask=None, **options):
    results = attend(inputs, mask, **options)
    jt.sync(results)
    assert_close(results, results_of_torch(inputs, mask, **options), str(inputs[0].dtype))


def check_hidden_keys(inputs, held):
    """Puts `held` into the last key and value that a query sees, and all after. Only that query may notice."""
    q, k, v = inputs
    last, dtype = q.shape[2] - 1, str(q.dtype)
    expected = results_of_torch(inputs, is_causal=True)

    def results_from(first):
        is_spoilt = jt.array(np.arange(k.shape[2])[:, None] >= first)
        return attend([q, *(jt.where(is_spoilt, held, x).sync() for x in (k, v))], is_causal=True)

    assert_close(results_from(last + 1), expected, dtype)
    output, of_query, *_ = results_from(last)
    assert_close([output[:, :, :last], of_query[:, :, :last]], [x[:, :, :last] for x in expected[:2]], dtype)
    assert not np.isfinite(output[:, :, last].float32().numpy()).any()
