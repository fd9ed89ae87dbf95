"""What programs for Jittor use beyond its manual: inner names, second homes, and flags without effect."""

import functools
import hashlib
import http.server
import re
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import torch

import jute as jt
from jute import nn
from jute._jittor import flags, methods, missing

from .support import CUBE, A, B, M, check, v

GUIDE = (Path(__file__).parents[3] / "docs" / "from-jittor.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "first"), flags.IGNORED.items())
def test_an_ignored_flag_keeps_its_value_and_is_listed(name, first):
    value = {"key": 1} if isinstance(first, dict) else "other"
    with jt.flag_scope(**{name: value}):
        assert getattr(jt.flags, name) == value
    assert getattr(jt.flags, name) == first
    assert f"`{name}`" in GUIDE


def test_a_dict_flag_is_merged_with_the_outer_one():
    with jt.flag_scope(compile_options={"a": 1, "b": 1}), jt.flag_scope(compile_options={"b": 2}):
        assert jt.flags.compile_options == {"a": 1, "b": 2}


@pytest.mark.parametrize("name", flags.ALWAYS_OFF)
def test_a_flag_that_would_change_results_can_only_be_off(name):
    setattr(jt.flags, name, 0)
    with pytest.raises(RuntimeError, match=f"{name} can only be 0"):
        setattr(jt.flags, name, 1)
    assert getattr(jt.flags, name) == 0


def test_a_missing_name_says_what_to_use():
    for owner, remedies in [(jt, missing.FUNCTIONS), (v(A), missing.VAR_MEMBERS), (jt.flags, missing.FLAGS)]:
        for name, remedy in remedies.items():
            with pytest.raises(AttributeError, match=re.escape(remedy)):
                getattr(owner, name)
    with pytest.raises(AttributeError, match="compiled in process"):
        jt.flags.nvcc_path = "nvcc"
    with pytest.raises(RuntimeError, match=r"optimizer\.step"):
        v(A).backward()


def test_a_var_keeps_any_attribute():
    x = v(A)
    x.grad, x.compile_options = "mine", {"max_parallel_depth": 6}
    assert (x.grad, x.compile_options) == ("mine", {"max_parallel_depth": 6})


def test_questions_about_the_installation(tmp_path, monkeypatch):
    monkeypatch.setattr("jute._files.download.DATA_ROOT", tmp_path)
    assert jt.compiler.has_cuda == jt.compile_extern.has_cuda == jt.has_cuda
    assert jt.compile_extern.has_mpi == (jt.mpi is not None)
    assert (jt.compiler.has_acl, jt.compile_extern.mkl_ops, jt.compile_extern.rank) == (False, None, 0)
    assert jt.flags.use_device == jt.flags.use_cuda
    for folder in (jt.compiler.ck_path, jt.flags.cache_path, jt.compiler.cache_path, jt.utils.home()):
        assert Path(folder).is_dir() and Path(folder).is_relative_to(tmp_path)


@pytest.mark.skipif(jt.has_cuda, reason="there is a GPU")
@pytest.mark.parametrize("call", [lambda: jt.cuda(v(A)), lambda: v(A).to("cuda:0"), lambda: nn.ReLU().cuda()])
def test_moving_to_a_missing_gpu_raises(call):
    with pytest.raises(RuntimeError, match="use_cuda"):
        call()


def test_functions_that_do_nothing_lose_nothing():
    pending = v(A) + v(B)
    for function in (jt.clean_graph, jt.graph_check, jt.dirty_fix_pytorch_runtime_error, jt.cleanup):
        function()
    check(pending, A + B)


def test_second_homes():
    x = v(A)
    check((jt.ops.add(x, x), jt.ops.multiply(x, x), jt.core.ops.broadcast_var(x[0], x)), (A + A, A * A, A[[0, 0]]))
    check((jt.contrib.concat([x, x], 1), jt.contrib.cat([x])), (np.hstack([A, A]), A))
    check(jt.contrib.argmax_pool(v(CUBE[None, :, :2]), 2, 2), CUBE[:, :2].reshape(1, 2, 1, 2, 2, 2).max((3, 5)))
    check((jt.cub_cumsum(x, 0), x.product(0), x.slice_var(1)), (A.cumsum(0), A.prod(0), A[1]))
    check((jt.lgamma.apply(v([4.0])), jt.digamma.apply(v([1.0]))), ([np.log(6)], [-np.euler_gamma]))
    assert (jt.misc._pair(1), jt.misc._triple([1, 2, 3]), jt.misc._ntuple(4)(0)) == ((1, 1), [1, 2, 3], (0,) * 4)
    assert jt.python_pass_wrapper("builtins.round", ["2.26"], {"ndigits": "1"}) == 2.3


def test_dtypes_answer_as_nanostrings():
    kinds = [(d.is_floating_point(), d.is_unsigned(), d.is_complex(), d.__name__) for d in (jt.half, jt.dtype("uint"))]
    assert kinds == [(True, False, False, "float16"), (False, True, False, "uint32")]
    assert (jt.NanoString("bool").is_bool(), jt.NanoString("int8").is_bool()) == (True, False)


def test_small_members_of_var():
    x, seen = v(A) * 2, []
    assert (x.location(), x.uncertain_shape, x.out_hint() is x) == ("none", [2, 3], True)
    assert (x.fetch_sync().tolist(), x.location()) == ((A * 2).tolist(), "cpu")
    x.fetch(seen.append)
    assert seen[0].tolist() == (A * 2).tolist()
    assert (12 in v(M), 13 in v(M), x.requires_grad_(False).is_stop_grad()) == (True, False, True)
    check((x.new([1, 2]), x.to(v(M), non_blocking=True)), ([1.0, 2.0], (A * 2).astype("int32")))
    with pytest.raises(TypeError, match="'dtpye'"):
        x.to(dtpye="int32")


def test_in_place_forms_assign_the_pure_result():
    assert all(hasattr(jt.Var, name) for name in methods.IN_PLACE)
    x = v(A)
    assert x.t_().reshape_(6).flip_(0) is x
    check(x, A.T.ravel()[::-1])


def test_in_place_forms_of_the_extension_and_of_init():
    x = v(A[None]).squeeze_(0).masked_fill_(v(A > 1), 0)
    check(x, np.where(A > 1, 0, A))
    check(x.zero_().scatter_(1, v([[2], [0]]), v(B)), [[0, 0, 2.0], [1.5, 0, 0]])
    check((jt.scatter_(x.one_(), 0, v([[1]]), v(B)), x), ([[1.0, 1, 1], [2, 1, 1]],) * 2)
    check((v(A).constant_(3), v(A).fill_(3), v(A).normal_(3, 0)), (np.full((2, 3), 3.0),) * 3)
    check((v(A).eye_(), v(A[0]).expand_as(x), v(A).stack(1)), (np.eye(2, 3), A[[0, 0]], A.T))


def test_index_select_takes_jittors_own_keywords():
    check((jt.index_select(input=v(A), dim=1, indices=v([2])), v(A).index_select(1, indices=v([2]))), (A[:, 2:],) * 2)


def test_get_seed():
    jt.seed(41)
    assert jt.get_seed() == 41


def test_swap_takes_the_gradient_flags_along():
    x, y = v(A).stop_grad(), v(B)
    x.swap(y)
    assert (x.requires_grad, y.requires_grad) == (True, False)


@pytest.mark.parametrize("stops", [False, True])
def test_stop_fuse_has_a_value_stored(stops):
    x = v(A)
    middle = x * 2
    (middle.stop_fuse() if stops else middle).sum().sync()
    assert middle.location() == ("cpu" if stops else "none")
    check(middle, A * 2)


class Saving(jt.Function):
    def execute(self, x, factor=1):
        self.saved = x
        return x * factor


class Branches(jt.Module):
    """A container of the kind that programs write for themselves."""

    def __init__(self, **branches):
        self.branches = branches

    def dfs(self, parents, k, callback, callback_leave):
        callback(parents, k, self, len(self.branches))
        for name, branch in self.branches.items():
            branch.dfs([*parents, self], name, callback, callback_leave)


def test_walks_go_through_dfs():
    net, trail = nn.Sequential(Saving(), Branches(left=nn.PReLU())), []
    net[0](v(A))
    assert list(net.state_dict()) == ["1.left.weight"]
    net.load_state_dict({"1.left.weight": [3.0]})
    check(net[1].branches["left"].weight, [3.0])
    check(Saving.apply(v(A), factor=2), A * 2)

    def note(parents, name, module, count):
        trail.append((len(parents), name, module._get_name(), count))

    nn.Sequential(nn.ReLU()).dfs([], None, note, note)
    assert trail == [(0, None, "Sequential", 1), (1, "0", "ReLU", 0), (1, "0", "ReLU", 0), (0, None, "Sequential", 1)]


def test_a_modules_own_members():
    net = jt.Module()
    net.layer, net._hidden = nn.Linear(2, 2), v(A)
    net.register_buffer("count", v(M))
    assert (list(net._modules), list(net._parameters), list(net._buffers)) == (["layer"], *[["_hidden", "count"]] * 2)
    net.load_parameters({"_hidden": B})
    check(net._hidden, B)
    assert nn.Flatten().extra_repr() == "start_dim=1, end_dim=-1"
    assert repr(jt.make_module(nn.leaky_relu)(scale=0.5)) == "leaky_relu(scale=0.5)"


def test_state_dict_for_pytorch():
    layer = nn.Linear(3, 2)
    twin = torch.nn.Linear(3, 2)
    twin.load_state_dict(layer.state_dict(to="torch"))
    check(layer(v(A)), twin(torch.tensor(A)).detach().numpy())


def test_input_and_output_backward_hooks():
    layer, x, seen = jt.make_module(lambda x: x * 3)(), v(A), []
    layer.register_output_backward_hook(lambda gradients: [gradients[0] * v(B)])
    layer.register_input_backward_hook(seen.append)
    check((jt.grad(layer(x), x), seen), (B * 3, ((B * 3,),)))
    layer.register_backward_hook(seen.append)
    layer.remove_backward_hook()
    layer.remove_output_backward_hook()
    layer.remove_input_backward_hook()
    check((jt.grad(layer(x), x), len(seen)), (np.full((2, 3), 3.0), 1))


def test_the_log(capsys):
    with jt.log_capture_scope(log_v=10) as logs:
        for write in (jt.LOG.i, jt.LOG.w, jt.LOG.e, jt.LOG.vv, jt.LOG.vvv, jt.LOG.vvvv):
            write("a", 1)
    assert [entry["level"] + entry["verbose"] for entry in logs] == ["i0", "w0", "e0", "i10"]
    assert re.fullmatch(r"(\[[iwe] .* test_layer.py:\d+\] a 1\n){4}", capsys.readouterr().err)
    with pytest.raises(RuntimeError, match="stop"):
        jt.LOG.f("stop")


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_utils_fetch_and_unpack(tmp_path, form):
    jt.utils.ensure_dir(tmp_path / "source")
    assert jt.utils.run_cmd("echo text | tee file", cwd=tmp_path / "source") == "text"
    archive = Path(shutil.make_archive(tmp_path / "data", form, tmp_path / "source"))
    digest = hashlib.md5(archive.read_bytes()).hexdigest()
    jt.utils.download_and_extract_archive(archive.as_uri(), tmp_path / "target", md5=digest)
    assert (tmp_path / "target" / "file").read_text() == "text\n"
    assert [jt.utils.check_integrity(tmp_path / "target" / archive.name, md5) for md5 in (digest, "0")] == [True, False]
    with pytest.raises(RuntimeError, match="status 3"):
        jt.utils.run_cmd("exit 3")


def test_load_fetches_an_address_once(tmp_path, monkeypatch):
    monkeypatch.setattr("jute._files.download.DATA_ROOT", tmp_path / "data")
    monkeypatch.setenv("no_proxy", "*")
    jt.save(v(A), tmp_path / "a.pkl")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.pkl"
        check(jt.load(url), A)
    check(jt.load(url), A)

    with pytest.raises(FileNotFoundError, match=re.escape(jt.compiler.ck_path)):
        jt.load("jittorhub://a.pkl")
    shutil.copy(tmp_path / "a.pkl", jt.compiler.ck_path)
    check(jt.load("jittorhub://a.pkl"), A)


def test_einops():
    from jute.einops import rearrange, reduce, repeat
    from jute.einops.layers.jittor import Rearrange, Reduce

    x = v(CUBE)
    check(rearrange(x, "a b (c d) -> d a (b c)", d=2), CUBE.reshape(2, 6, 2).transpose(2, 0, 1))
    check((rearrange([v(A), v(B)], "n a b -> a n b"), reduce(x, "a b c ->", "max")), (np.stack([A, B], 1), [23.0]))
    check(repeat(v(A), "a b -> a (b n)", n=2), A.repeat(2, 1))
    check(nn.Sequential(Reduce("a b c -> a c", "mean"), Rearrange("a c -> c a"))(x), CUBE.mean(1).T)


def test_second_names_are_the_same_functions():
    for name in ("BatchNorm", "InstanceNorm", "LayerNorm"):
        assert getattr(jt.nn, f"{name}1d") is getattr(jt.nn, f"{name}3d") is getattr(jt.nn, name)
    resnets = [f"resnet{depth}" for depth in (18, 26, 34, 38, 50, 101, 152)]
    for name in (*resnets, "resnext50_32x4d", "resnext101_32x8d", "wide_resnet50_2", "wide_resnet101_2"):
        assert getattr(jt.models, name.capitalize()) is getattr(jt.models.resnet, name)


def test_second_names_give_the_same_values():
    x, weight = jt.rand(2, 3, 4, 4), jt.rand(3, 2, 3, 3)
    np.testing.assert_array_equal(jt.nn.conv_transpose(x, weight), jt.nn.conv_transpose2d(x, weight))
    np.testing.assert_allclose(jt.nn.bmm_transpose(x[0], x[1]), x[0].numpy() @ x[1].numpy().swapaxes(1, 2), rtol=1e-5)
    values, _ = jt.linalg.complex_eig(jt.nn.ComplexNumber(jt.zeros(2, 2), jt.array([[1.0, 0.0], [0.0, 2.0]])))
    np.testing.assert_allclose(sorted(values.numpy(), key=abs), [1j, 2j])
