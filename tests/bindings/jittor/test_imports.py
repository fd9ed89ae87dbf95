"""Programs import parts of Jittor that they never use, and helpers that its manual leaves out."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import jute as jt
from jute import transform
from jute.models.mobilenet import _make_divisible

from .support import check, v

# The modules of Jittor 1.3.11, but for its tests and its operators for other hardware, of which it lists one each.
MODULES = Path(__file__).with_name("modules.txt").read_text().split()


def test_every_module_imports_in_every_way(run_python):
    run_python(f"""
        import importlib, jute
        jute.install_as_jittor()
        for name in {MODULES}:
            package, _, last = name.rpartition(".")
            if package and "class" not in name:
                exec(f"from {{package}} import {{last}}; import {{name}}; from {{name}} import *", {{}})
            importlib.import_module(name)

        from jittor.math_util import igamma
        assert (igamma, jute.models.alexnet.__name__) == (jute.igamma, "alexnet")
    """)


def test_only_a_use_of_what_jute_lacks_raises(run_python):
    run_python("""
        import inspect, jute, pytest
        jute.install_as_jittor()
        import jittor_utils.lock
        from jittor import cublas
        from jittor.compile_extern import cusparse_ops
        from jittor.compiler import gen_jit_flags
        from jittor.models.resnet import _resnet
        from jittor.utils.pytorch_converter import *
        from jittor_utils import auto_diff

        class Mine(auto_diff.Hook): ...

        for use, advice in [
            (lambda: auto_diff.Hook("net"), "jute has no utils.auto_diff.Hook: .*register_forward_hook"),
            (Mine, "register_forward_hook"),
            (lambda: convert("code"), "port the model by hand"),
            (jittor_utils.lock.lock_scope, "needs no lock"),
            (lambda: cublas.ops, "call the libraries themselves"),
            (lambda: bool(cusparse_ops), "use jt.sparse"),
            (gen_jit_flags, "compiles in process"),
            (_resnet, "private to Jittor"),
        ]:
            with pytest.raises((NotImplementedError, AttributeError), match=advice):
                use()

        assert not hasattr(jute, "cublas")
        assert inspect.stack()  # It asks every module for its file.
        for statement in ("import jittor.nothing", "from jittor.nn import Nothing"):
            with pytest.raises(ImportError, match="(?i)nothing"):
                exec(statement)
    """)


def test_modules_pass_on_what_jittors_import(run_python):
    run_python("""
        import jute
        jute.install_as_jittor()
        from jittor.dataset import *
        assert (jt, np.__name__) == (jute, "numpy")
        from jittor.attention import Linear, xavier_uniform_
        from jittor.compiler import os, run_cmd
        from jittor.dataset.mnist import Image
        from jittor_utils import misc
        assert (Linear, xavier_uniform_) == (jute.nn.Linear, jute.init.xavier_uniform_)
        assert (run_cmd, os.__name__, Image.__name__) == (misc.run_cmd, "os", "PIL.Image")

        utils = "mine"
        from jittor.nn import *
        assert utils == "mine"
    """)


def test_a_module_that_needs_an_absent_package_imports_too(run_python):
    run_python("""
        import sys, jute, pytest
        sys.modules["einops"] = None
        jute.install_as_jittor()
        from jittor import einops
        from jittor.einops.layers.jittor import Rearrange
        for use in (einops.rearrange, Rearrange):
            with pytest.raises(NotImplementedError, match="pip install"):
                use("a -> a")
    """)


def test_helpers_for_transforms():
    assert [transform._setup_size(size, "bad") for size in (7.5, [5], (3, 9))] == [(7, 7), (5, 5), (3, 9)]
    with pytest.raises(ValueError, match=r"^bad$"):
        transform._setup_size([1, 2, 3], error_msg="bad")
    image = Image.new("RGB", (5, 3))
    assert (transform._get_image_size(image), transform._get_image_num_channels(image)) == ((5, 3), 3)
    assert (transform._is_numpy(image), transform._is_numpy_image(np.ones((2, 2)))) == (False, True)
    assert transform.F_pil._is_pil_image(image)


def test_helpers_for_models():
    assert [_make_divisible(*call) for call in ((37, 8), (11, 8), (3, 8, 2), (20, 8, 32))] == [40, 16, 10, 32]
    assert jt.init.calculate_std(jt.zeros(4, 3, 2), "fan_in", "relu") == pytest.approx((2 / 6) ** 0.5)
    weight = v([1.0, 2.0])
    optimizer = jt.optim.SGD([weight], 1)
    optimizer.backward(weight * 3)
    optimizer._build_grad_map()
    check(optimizer._grad_map[id(weight)], [3.0, 3.0])


@pytest.mark.parametrize("inverse", [False, True])
def test_fft_of_pairs(inverse):
    pairs = np.random.default_rng(1).standard_normal((2, 4, 6, 2)).astype("float32")
    expected = (np.fft.ifft2 if inverse else np.fft.fft2)(pairs[..., 0] + 1j * pairs[..., 1])
    np.testing.assert_allclose(jt.nn._fft2(v(pairs), inverse).numpy() @ [1, 1j], expected, atol=1e-4)
    with pytest.raises(ValueError, match=r"expected \[N, H, W, 2\]"):
        jt.nn._fft2(v(pairs[0]))


def test_import_scope_restores_the_flags_after_an_error():
    before = sys.getdlopenflags()
    with pytest.raises(ImportError), jt.utils.import_scope(jt.compiler.dlopen_flags):
        raise ImportError if sys.getdlopenflags() == os.RTLD_GLOBAL | os.RTLD_NOW else AssertionError
    assert sys.getdlopenflags() == before


def test_small_utilities(tmp_path, capsys):
    (tmp_path / "source").write_text("a")
    with jt.utils.time_scope("fetching"):
        jt.utils.download((tmp_path / "source").as_uri(), tmp_path / "copy")
    assert "fetching: " in capsys.readouterr().out
    assert jt.utils.check_file_exist(tmp_path / "copy", jt.utils.get_str_hash("a"))
    assert f" {jt.utils.get_total_mem() // 1024} kB" in Path("/proc/meminfo").read_text()
