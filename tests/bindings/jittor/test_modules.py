"""Modules and their files."""

import numpy as np
import pytest

import jute as jt

from .support import ROW, UNIT, A, B, M, Plain, cases, check, gradient, v


class Scale(jt.Module):
    def __init__(self, factor):
        self.factor = v(factor)

    def execute(self, x, negate=False):
        return -(x * self.factor) if negate else x * self.factor


class Net(jt.Module):
    def __init__(self, factor=B):
        self.offset = v(UNIT)
        self.scale = Scale(factor)

    def execute(self, x):
        return self.scale(x) + self.offset


@cases(
    ("Module", lambda: (Net()(v(A)), Scale(B)(v(A), negate=True)), (A * B + UNIT, -A * B)),
    ("Module.modules", lambda: [type(m) for m in Net().modules()], Plain([Net, Scale])),
    ("Module.named_modules", lambda: [(n, type(m)) for n, m in Net().named_modules()],
     Plain([("", Net), ("scale", Scale)])),
    ("Module.named_parameters", lambda: (Net().named_parameters(), Net().named_parameters(recurse=False)),
     ((("offset", UNIT), ("scale.factor", B)), (("offset", UNIT),))),
    ("Module.parameters", lambda: (Net().parameters(), Net().parameters(recurse=False)), ((UNIT, B), (UNIT,))),
    ("Module.parameters:names", lambda: [p.name() for p in Net().parameters()], ("offset", "scale.factor")),
    ("make_module", lambda: jt.make_module(func=lambda x, y, z: x * y + z, exec_n_args=2)(v(UNIT))(v(A), v(B)),
     A * B + UNIT),
)  # fmt: skip
def test_calls_and_walks(call, want):
    check(call(), want)


def test_module_train_and_eval():
    net = Net()
    net.eval()
    assert not net.scale.is_training()
    net.train()
    assert net.scale.is_training()
    check(jt.grad(net(v(A)).sum(), net.parameters()), (np.ones((2, 3)), A))


def test_module_float_auto():
    scale = Scale(B)
    with jt.flag_scope(auto_mixed_precision_level=4):
        scale.float_auto()
    check(scale.factor, B.astype("float16"))
    scale.float_auto()
    check(scale.factor, B)


def test_module_load(tmp_path):
    path, net = str(tmp_path / "net.pkl"), Net(B)
    Net(A).save(path)
    net.load(path=path)
    check(net.parameters(), (UNIT, A))


def test_module_load_skips_misfits(tmp_path):
    path, net = str(tmp_path / "net.pkl"), Net()
    jt.save({"stranger": A, "scale.factor": ROW, "offset": A}, path)
    net.load(path)
    check(net.parameters(), (A, B))


def test_module_register_backward_hook():
    scale, seen = Scale(B), []

    def hook(module, grad_input, grad_output):
        seen.extend([module is scale, grad_input, grad_output])
        return (grad_input[0] * v(A),)

    scale.register_backward_hook(func=hook)
    check(gradient(lambda x: scale(x) * v(UNIT), A), UNIT * B * A)
    check(seen, (True, (UNIT * B,), (UNIT,)))


def test_module_register_forward_hook():
    scale, seen = Scale(B), []
    scale.register_forward_hook(func=lambda module, *rest: seen.append((module is scale, *rest)))
    check((scale(v(A)), scale(v(A), negate=True), Scale(B)(v(A))), (A * B, -A * B, A * B))
    check(seen, ((True, (A,), A * B), (True, (A,), -A * B, Plain({"negate": True}))))


def test_module_register_pre_forward_hook():
    scale, seen = Scale(B), []

    def hook(module, *rest):
        seen.append(rest)
        module.factor = v(UNIT)

    scale.register_pre_forward_hook(func=hook)
    check((scale(v(A)), scale(v(A), negate=True)), (A * UNIT, -A * UNIT))
    check(seen, (((A,),), ((A,), Plain({"negate": True}))))


def test_save(tmp_path):
    path = str(tmp_path / "state.pkl")
    assert jt.save(params_dict={"weight": v(A), "steps": [v(M), 3]}, path=path) is None
    found = jt.load(path)
    assert list(found) == ["weight", "steps"]
    check((v(found["weight"]), v(found["steps"][0]), found["steps"][1]), (A, M, 3))


def test_load(tmp_path):
    path = str(tmp_path / "state.pkl")
    jt.save([np.float64([0.1]), "text"], path)
    array, text = jt.load(path=path)
    assert (array.dtype, array.tolist(), text) == ("float64", [0.1], "text")


def test_safepickle(tmp_path):
    path = str(tmp_path / "object.pkl")
    jt.safepickle(obj={"sizes": (1, 2), "rate": 0.5}, path=path)
    assert jt.safeunpickle(path=path) == {"sizes": (1, 2), "rate": 0.5}


def test_safeunpickle(tmp_path):
    path = tmp_path / "object.pkl"
    jt.safepickle(["apple"], str(path))
    assert jt.safeunpickle(str(path)) == ["apple"]
    path.write_bytes(path.read_bytes().replace(b"apple", b"ample"))
    with pytest.raises(ValueError, match="checksum"):
        jt.safeunpickle(str(path))
