"""Attention through the stand-in for cuDNN, against PyTorch in float64."""

import textwrap
from pathlib import Path

import pytest

pytestmark = pytest.mark.shim_only

PRELUDE = f"""
import sys, warnings
sys.path.insert(0, {str(Path(__file__).parents[3])!r})
warnings.filterwarnings("error", message=".*jute's own kernels")
import numpy as np
import jute as jt
from tests.jit.cuda.attention import attend, check_against_torch, check_hidden_keys, operands

def counted(function, *arguments, **options):
    '''Gives how many calls cuDNN took, and how many it refused.'''
    before = jt.stats()
    jt.sync(function(*arguments, **options) or [])
    return tuple(jt.stats()[name] - before[name] for name in ("library_calls", "library_refusals"))
"""


@pytest.fixture
def with_cudnn(link_shim, run_python, tmp_path):
    link_shim(tmp_path, "libnvrtc.so.13", "libcudnn.so.9")
    settings = {"JUTE_CUDA_PATH": str(tmp_path), "JUTE_SHIM_TRACE": str(tmp_path / "trace")}
    return lambda source, **environment: run_python(PRELUDE + textwrap.dedent(source), **settings, **environment)


def test_16_bits_go_to_cudnn_and_the_real_one_has_engines_for_them(with_cudnn, engines_of_real_cudnn):
    with_cudnn("""
        assert counted(check_against_torch, operands((1, 2, 131, 16), 70, 8, "bfloat16"), is_causal=True) == (2, 0)
        assert counted(check_against_torch, operands((1, 1, 64, 136), 9, 256, "bfloat16"), scale=0.05) == (2, 0)
        # As a transformer has them: slices of one projection, with the heads inside the positions.
        projection = operands((2, 65, 3, 2 * 8), 1, 1, "float16")[0].reshape(2, 65, 3, 2, 8).permute(2, 0, 3, 1, 4)
        assert counted(check_against_torch, list(projection.unbind()), is_causal=True) == (2, 0)
        for held in (np.nan, np.inf):
            assert counted(check_hidden_keys, operands((1, 1, 64, 8), 70, 8, "bfloat16"), held) == (4, 0)
        assert counted(check_hidden_keys, operands((1, 1, 64, 136), 66, 136, "bfloat16"), np.nan) == (4, 0)
    """)
    assert engines_of_real_cudnn() == ["41", "43"] * 5


def test_a_gradient_from_cudnn_can_follow_a_generated_forward_pass(with_cudnn):
    source = """
        warnings.simplefilter("ignore")
        assert counted(check_against_torch, operands((1, 1, 64, 8), 300, 8, "bfloat16")) == (1, 1)
    """
    with_cudnn(source, JUTE_SHIM_FAIL="cudnnBackendExecute:5000:4")  # Each engine fails the first problem.


def test_what_cudnn_would_get_wrong_or_take_long_over_is_not_offered(with_cudnn):
    with_cudnn("""
        q, k, v = operands((1, 2, 64, 16), 9, 16, "bfloat16")
        padded = operands((1, 2, 64, 20), 9, 16, "bfloat16")[0]
        assert counted(attend, [q, k, v], np.zeros((64, 9), np.float32)) == (0, 0)
        assert counted(attend, [q, k, v], scale=-1) == (0, 0)
        assert counted(attend, [q[:, :, :1], k, v]) == (0, 0)
        assert counted(attend, [q[..., :12], k[..., :12], v]) == (0, 0)
        assert counted(attend, [padded[..., :16], k, v]) == (0, 0)
        assert counted(attend, [q, k[:, :1], v]) == (0, 0)
        assert counted(attend, [q, k.flip(2), v]) == (0, 0)
        # Only the launch knows that an address is misaligned.
        assert counted(attend, [q[..., 4:12], k[..., :8], v]) == (0, 2)
    """)


def test_an_old_cudnn_is_declined_without_a_warning(with_cudnn):
    source = 'assert counted(attend, operands((1, 1, 64, 8), 9, 8, "bfloat16"), is_causal=True) == (0, 2)'
    with_cudnn(source, JUTE_SHIM_CUDNN_MINOR="20")


def test_cudnn_compiles_for_only_so_many_shapes(with_cudnn):
    with_cudnn("""
        def forward(keys):
            return [jt.attention.scaled_dot_product_attention(*operands((1, 1, 64, 8), keys, 8, "bfloat16"))]

        assert [counted(forward, keys) for keys in range(2, 36)] == [(1, 0)] * 32 + [(0, 1)] * 2
        # A generated gradient follows cuDNN's forward pass.
        assert counted(check_against_torch, operands((1, 1, 64, 8), 30, 8, "bfloat16")) == (1, 1)
    """)
