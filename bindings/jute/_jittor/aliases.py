"""Jittor's second names for things."""

from .. import _core

__all__ = [
    "NanoString", "all_", "any_", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh",
    "bmm_transpose", "broadcast_var", "cat", "clean", "cleanup", "contiguous", "copy", "cpu", "cub_cumsum", "div",
    "double", "dtype", "eq", "float", "ge", "gt", "half", "index_var", "int", "le", "lt", "mul", "ne", "numpy_cumsum",
    "permute", "product", "reuse_np_array", "seed", "sub", "tape", "ternary_out_hint",
]  # fmt: skip

NanoString = dtype = _core.DType
half, float, double, int = _core.float16, _core.float32, _core.float64, _core.int32
cat, permute = _core.concat, _core.transpose
broadcast_var, index_var = _core.broadcast, _core.index
sub, mul, div, ne = _core.subtract, _core.multiply, _core.divide, _core.not_equal
eq, le, lt, ge, gt = _core.equal, _core.less_equal, _core.less, _core.greater_equal, _core.greater
reuse_np_array, ternary_out_hint = _core.from_numpy, _core.ternary
arccos, arcsin, arctan, arctan2 = _core.acos, _core.asin, _core.atan, _core.atan2
arccosh, arcsinh, arctanh = _core.acosh, _core.asinh, _core.atanh
product, all_, any_ = _core.prod, _core.reduce_logical_and, _core.reduce_logical_or
# Values are immutable, always dense, and readable from the host.
copy = tape = contiguous = cpu = _core.clone
cub_cumsum = numpy_cumsum = _core.cumsum
bmm_transpose = _core.bmm_transpose
seed = _core.set_seed
clean = cleanup = _core.gc
