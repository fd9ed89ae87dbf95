"""Vars as objects."""

import numpy as np
import pytest

import jute as jt

from .support import CUBE, ROW, A, B, M, Plain, cases, check, refusals, v


class HostTensor:
    """Stands in for a torch.Tensor."""

    def cpu(self):
        return self

    detach = cpu

    def numpy(self):
        return A.copy()


@cases(
    ("format", lambda: (jt.format(v=v(2.375), spec=".1f"), f"{v(42):04d}"), ("2.4", "0042")),
    ("get_len", lambda: (jt.get_len(var=v(CUBE)), len(v(ROW))), (2, 5)),
    ("is_var", lambda: (jt.is_var(v=v(A)), jt.is_var(A)), (True, False)),
    # The manual's example shows the number of elements. Jittor returns the shape.
    ("size", lambda: (list(jt.size(v(CUBE))), jt.size(v=v(CUBE), dim=1), v(CUBE).size(-1)), (Plain([2, 3, 4]), 3, 4)),
    ("to_bool", lambda: (jt.to_bool(v=v(-3)), jt.to_bool(v([[False]])), bool(jt.Var(0))), (True, False, False)),
    ("to_float", lambda: (jt.to_float(v=v(4)), float(jt.Var([[0.5]]))), (4.0, 0.5)),
    ("to_int", lambda: (jt.to_int(v=v(-2.75)), int(jt.Var([[True]]))), (-2, 1)),
    ("vtos", lambda: (jt.vtos(v=v([4, 5])), str(v([0.5]))),
     ("jt.Var([4 5], dtype=int32)", "jt.Var([0.5], dtype=float32)")),
    ("Var.debug_msg", lambda: "float32" in v(A).debug_msg(), True),
    ("Var.dim", lambda: (v(CUBE).dim(), v(CUBE).ndim, v(1.0).dim()), (3, 3, 1)),
    ("Var.is_stop_fuse", lambda: (v(A).is_stop_fuse(), v(A).stop_fuse().is_stop_fuse()), (False, True)),
    ("Var.is_stop_grad", lambda: [x.is_stop_grad() for x in (v(A), v(A).stop_grad(), v(M))], (False, True, True)),
    ("Var.item", lambda: (v([[1.5]]).item(), v(7).item(), v(True).item()), (1.5, 7, True)),
    ("Var.name", lambda: (v(A).name("gain").name(), v(A).name(s="gain"), v(A).name()), ("gain", A, "")),
    ("Var.stop_fuse", lambda: (v(A) * v(B)).stop_fuse() + v(B), A * B + B),
    ("misc.cpu", lambda: (jt.misc.cpu(x=v(A)), v(M).cpu()), (A, M)),
    ("misc.finfo", lambda: (float(jt.misc.finfo(dtype="float16").max), float(jt.finfo("float32").eps)),
     (65504.0, 2**-23)),
    ("misc.from_torch", lambda: jt.misc.from_torch(x=HostTensor()), A),
    ("misc.iinfo", lambda: (jt.misc.iinfo(dtype="int16").min, jt.iinfo("uint8").max), (-32768, 255)),
    ("misc.peek_s", lambda: (jt.misc.peek_s(x=v(M)), jt.peek_s([v(ROW), {"k": v(A)}])),
     ("int32[2,3,]", "[float32[5,], {k:float32[2,3,], }, ]")),
    ("misc.to", lambda: (jt.misc.to(v(M), jt.float32), v(A).to(v(M).dtype), v(A).to("cpu"), jt.to(x=v(A))),
     (M * 1.0, A.astype("int32"), A, A)),
    ("misc.tolist", lambda: jt.misc.tolist(x=v(M)), Plain([[7, 2, 12], [5, 9, 6]])),
)  # fmt: skip
def test_values(call, want):
    check(call(), want)


@refusals(
    ("Var.item:many_elements", lambda: v(A).item()),
    ("misc.iinfo:float", lambda: jt.iinfo("float32")),
)
def test_bad_arguments_are_refused(call):
    with pytest.raises((ValueError, IndexError)):
        call()


def test_attrs():
    found = jt.attrs(var=v(A).stop_grad())
    found.update(shape=list(found["shape"]), dtype=str(found["dtype"]))
    assert found == {"is_stop_fuse": False, "is_stop_grad": True, "shape": [2, 3], "dtype": "float32"}


def test_dfs_to_numpy():
    found = jt.dfs_to_numpy(x={"inner": [v(M), "text"], "count": 3})
    array, text = found["inner"]
    assert (type(array), array.dtype, array.tolist()) == (np.ndarray, M.dtype, M.tolist())
    assert (text, found["count"]) == ("text", 3)


def test_assign():
    x = v(A)
    earlier = x + v(B)
    check((x.assign(v(B)), x, earlier), (B, B, A + B))


def test_numpy():
    x = v(A)
    array = x.numpy()
    assert (type(array), array.dtype, array.tolist()) == (np.ndarray, A.dtype, A.tolist())
    array[:] = 0
    check(x, A)


def test_swap():
    x, y = v(A), v(ROW)
    check((x.swap(y), x, y), (ROW, ROW, A))


def test_update():
    # Left open: the manual says that no gradient flows back through update, and Jittor lets it flow.
    x = v(A)
    check((x.update(x + v(B)), x), (A + B, A + B))
    check(jt.grad((x * v(B)).sum(), x), B)


@pytest.mark.parametrize("copy", [jt.Var.clone, jt.Var.copy, lambda x: jt.misc.contiguous(x=x)])
def test_a_copy_is_independent(copy):
    x = v(A)
    y = copy(x)
    y[0] = v(B[0])
    check((y, x), (np.stack([B[0], A[1]]), A))


def test_finfo():
    limits = jt.finfo("bfloat16")
    assert isinstance(limits, jt.misc.Finfo)
    assert (limits.min, limits.max) == tuple(np.uint32([0xFF7F0000, 0x7F7F0000]).view("float32").tolist())


def test_peek(capsys):
    jt.misc.peek(x=[v(M)])
    assert capsys.readouterr().out == "[int32[2,3,], ]\n"
