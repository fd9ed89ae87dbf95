"""Data in and out: `jt.array`, NumPy's protocols, shared memory and DLPack."""

import numpy as np
import pytest
import torch

import jute as jt

A = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
DTYPES = [
    "bool",
    "float16",
    "float32",
    "float64",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
]


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (1, "int32"),
        (0.5, "float32"),
        (True, "bool"),
        ([], "float32"),
        ([[1, 2.5]], "float32"),
        (range(3), "int32"),
        (np.uint64([3]), "int32"),
        (np.float16(2), "float16"),
        (np.zeros((2, 0, 3), np.int8), "int8"),
        (A.astype(np.float64).T, "float32"),
        (A[::-1, :, ::-2], "float32"),
        (np.broadcast_to(A[0, 0], (5, 4)), "float32"),
        (A.astype(">i2"), "int16"),
    ],
)
def test_array_takes_anything_and_narrows_64_bits(data, dtype):
    x, expected = jt.array(data), np.atleast_1d(data)
    assert (x.dtype, x.shape, x.tolist()) == (dtype, expected.shape, expected.tolist())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.cpu_only("its peers take only the host's memory")
def test_every_dtype_comes_back_by_every_door(dtype):
    a = A.astype(dtype)
    for x in (jt.array(a, dtype), jt.array64(a), jt.from_numpy(a), jt.from_dlpack(a)):
        for back in (x.numpy(), np.asarray(x), x.data, np.from_dlpack(x)):
            np.testing.assert_array_equal(back, a, strict=True)


@pytest.mark.parametrize("data", [2**31 + 5, [-(2**31) - 1], np.int64([2**40 + 1])])
def test_an_integer_is_never_wrapped_by_narrowing(data):
    with pytest.raises(OverflowError, match='dtype="int64"'):
        jt.array(data)
    assert jt.array(data, "int64").tolist() == np.atleast_1d(data).tolist()


def test_an_operand_is_never_wrapped_either():
    with pytest.raises(OverflowError):
        jt.add(jt.zeros(1), [2**40])
    assert (jt.array(1, "int64") + 2**32).item() == 2**32 + 1
    assert jt.array([1, 2**64 - 1], "uint64").tolist() == [1, 2**64 - 1]


@pytest.mark.parametrize(
    ("data", "error"),
    [("abc", TypeError), ([None], TypeError), ([1j], TypeError), ([[1], [1, 2]], ValueError), (2**70, OverflowError)],
)
def test_array_refuses_what_is_not_numbers(data, error):
    with pytest.raises(error, match="array"):
        jt.array(data)


def test_array_and_numpy_copy():
    a = A.copy()
    x = jt.array(a)
    a[:] = -1
    x.numpy()[:] = -1
    np.testing.assert_array_equal(x, A)


def test_numpy_functions_take_vars():
    x = jt.array(A)
    assert (np.sum(x), np.mean(x, axis=(0, 1)).tolist(), np.sqrt(x).shape) == (276, [10, 11, 12, 13], A.shape)
    np.testing.assert_array_equal(np.concatenate([x, A]), np.concatenate([A, A]))
    assert np.asarray(x, np.int8).dtype == np.int8
    for write in (lambda: np.copyto(x, 0), lambda: np.cumsum(A, 0, out=x)):
        with pytest.raises(TypeError, match="`data`"):
            write()


def test_data_writes_reach_the_var_alone():
    x = jt.array([1.0, 2.0])
    doubled, clone = x * 2, x.clone()
    x.data[0] = 9
    assert (x.tolist(), doubled.tolist(), clone.tolist()) == ([9, 2], [2, 4], [1, 2])
    x.data = np.array([[3], [4]])
    assert (x.tolist(), x.dtype) == ([3, 4], "float32")
    with pytest.raises(ValueError, match="data"):
        x.data = [1, 2, 3]


def test_lent_memory_outlives_the_var():
    view = (jt.array(A) + 1).data
    (jt.array(A) + 2).sync()
    np.testing.assert_array_equal(view, A + 1)


def test_bfloat16_is_read_as_float32_and_refuses_writes_that_would_be_lost():
    x = jt.array([1.0, -2.5], "bfloat16")
    np.testing.assert_array_equal(x.numpy(), np.float32([1, -2.5]), strict=True)
    with pytest.raises(ValueError, match="read-only"):
        x.data[0] = 0


def test_from_numpy_shares_memory_and_never_writes_it():
    a = np.float32([1, 2, 3])
    x = jt.from_numpy(a)
    a[0] = 5
    assert x.tolist() == [5, 2, 3]
    x[1] = 9
    assert (x.tolist(), a.tolist()) == ([5, 9, 3], [5, 2, 3])
    assert jt.from_numpy(A.T).tolist() == jt.from_dlpack(A.T).tolist() == A.T.tolist()
    with pytest.raises(TypeError, match="from_dlpack"):
        jt.from_dlpack([1])


@pytest.mark.parametrize(
    "share",
    [lambda a: (jt.from_numpy(a), a), lambda a: (jt.from_dlpack(a), a), lambda a: (x := jt.array(a), x.data)],
    ids=["from_numpy", "from_dlpack", "data"],
)
@pytest.mark.parametrize("use", [jt.sum, jt.clone, lambda x: x[3], lambda x: x.reshape(2, -1), lambda x: x @ x])
@pytest.mark.parametrize("size", [4, 20_000])
def test_an_operator_sees_shared_memory_as_it_is_at_the_call(share, use, size):
    x, memory = share(np.zeros(size, np.float32))
    results = []
    for value in range(3):
        memory[:] = value
        results.append(use(x))
    memory[:] = -1
    for value, result in enumerate(results):
        assert result.tolist() == use(jt.full((size,), float(value))).tolist()


def test_a_gradient_sees_shared_memory_as_the_operator_did():
    batch, weight = np.float32([1, 2]), jt.array([1.0, 1.0])
    loss = (jt.from_numpy(batch) * weight).sum().sync()
    batch[:] = 0
    assert jt.grad(loss, weight).tolist() == [1, 2]


@pytest.mark.cpu_only("a GPU takes a copy in any case")
def test_memory_that_will_not_change_is_not_copied(counting):
    weights = np.ones(100_000, np.float32)
    with counting() as counted:
        total = jt.from_numpy(weights, copy=False).sum()
    assert counted["live_bytes"] < weights.nbytes
    assert total.item() == 100_000


@pytest.mark.cpu_only("its peers take only the host's memory")
def test_read_only_memory_is_never_written(tmp_path):
    np.save(tmp_path / "table.npy", np.ones(4, np.float32))
    table = np.load(tmp_path / "table.npy", mmap_mode="r")
    assigned, written, exported = (jt.from_numpy(table) for _ in range(3))
    assigned.data = np.zeros(4)
    written.data[:] = 0
    np.from_dlpack(exported)[:] = 0
    assert [x.tolist() for x in (assigned, written, exported, table)] == [[0] * 4] * 3 + [[1] * 4]


@pytest.mark.parametrize("part", [A[..., :2], A[::-1, 1], A.T])
def test_dlpack_takes_strides_from_any_producer(part):
    class Producer:
        def __dlpack__(self, **options):
            return part.__dlpack__(**options)

        def __dlpack_device__(self):
            return part.__dlpack_device__()

    assert jt.from_dlpack(Producer()).tolist() == part.tolist()


def test_an_operator_in_place_changes_an_ndarray():
    total = alias = np.zeros(3)
    total += jt.array([0.1, 0.2, 0.3], "float64")
    total *= jt.array([1.0, 2.0, 4.0])
    assert total is alias
    assert total.tolist() == [0.1, 0.4, 1.2]
    assert isinstance(total + jt.ones(3), jt.Var)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64"])
@pytest.mark.cpu_only("its peers take only the host's memory")
def test_dlpack_shares_memory_with_pytorch(dtype):
    x = jt.array([1, 2, 3], dtype)
    tensor = torch.from_dlpack(x)
    tensor[0] = 7
    assert (x.tolist(), tensor.dtype) == ([7, 2, 3], getattr(torch, dtype))

    source = torch.tensor([4, 5], dtype=tensor.dtype)
    borrowed = jt.from_dlpack(source)
    source[1] = 6
    del source
    assert (borrowed.tolist(), borrowed.dtype) == ([4, 6], dtype)


@pytest.mark.cpu_only("its peers take only the host's memory")
def test_a_dlpack_copy_is_independent():
    x = jt.array([1.0, 2.0])
    torch.from_dlpack(x.__dlpack__(copy=True))[0] = 9
    assert x.tolist() == [1, 2]
