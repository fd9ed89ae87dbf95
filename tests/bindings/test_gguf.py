"""`jt.load` reads the files of llama.cpp."""

import gzip
import io
import struct

import numpy as np
import pytest

import jute as jt

gguf = pytest.importorskip("gguf")
Kind = gguf.GGMLQuantizationType
RANDOM = np.random.default_rng(0)


def write(path, tensors, **options):
    """`tensors` has, by name, an array, or the bytes of some blocks with their kind."""
    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_token_list(["a", "état", ""])
    writer.add_token_scores([0.5, 1.5, 2.5])
    writer.add_array("nested", [[1, 2], [3]])
    for name, tensor in tensors.items():
        data, kind = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def test_plain_tensors_keep_their_dtypes_and_shapes(tmp_path, counting):
    values = RANDOM.integers(-100, 100, (3, 100, 128))
    arrays = {name: values.astype(name) for name in ("float32", "float16", "float64", "int8", "int32")}
    path = write(tmp_path / "a.gguf", arrays | {"bfloat16": (gguf.quantize(arrays["float32"], Kind.BF16), Kind.BF16)})
    with counting() as counted:
        loaded = jt.load(path)
    assert counted["live_bytes"] < 2 * values.size  # Only the smallest is copied.
    assert list(loaded) == [*arrays, "bfloat16"]
    for name, var in loaded.items():
        assert var.dtype == name
        np.testing.assert_array_equal(var.numpy(), values)


@pytest.mark.parametrize("rows", [2, 1500])  # copied, mapped
def test_blocks_of_8_and_4_bits_give_scale_times_integer(tmp_path, rows):
    scales, integers = RANDOM.normal(size=(rows, 3, 1)).astype(np.float16), RANDOM.integers(-8, 8, (rows, 3, 32))
    nibbles = (integers + 8).astype(np.uint8)
    parts = {Kind.Q8_0: (integers * 16).astype(np.int8), Kind.Q4_0: nibbles[..., :16] | nibbles[..., 16:] << 4}
    tensors = {
        kind.name: (np.concatenate([scales.view(np.uint8), part.view(np.uint8)], 2).reshape(rows, -1), kind)
        for kind, part in parts.items()
    }
    loaded = jt.load(write(tmp_path / "a.gguf", tensors))
    expected = (scales.astype(np.float64) * integers).reshape(rows, 96)
    assert loaded["Q8_0"].dtype == loaded["Q4_0"].dtype == "float32"
    np.testing.assert_array_equal(loaded["Q8_0"].numpy(), expected * 16)
    np.testing.assert_array_equal(loaded["Q4_0"].numpy(), expected)


@pytest.mark.parametrize("name", ["Q4_1", "Q5_0", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_NL"])
def test_other_blocks_give_what_the_package_decodes(tmp_path, name):
    size, block_bytes = gguf.GGML_QUANT_SIZES[Kind[name]]
    blocks = RANDOM.integers(0, 256, (2, 3, 2 * block_bytes), np.uint8) & 0xBB  # No float16 in it is infinite.
    var = jt.load(write(tmp_path / "a.gguf", {"w": (blocks, Kind[name])}))["w"]
    assert (var.dtype, var.shape) == ("float32", [2, 3, 2 * size])
    np.testing.assert_array_equal(var.numpy(), gguf.dequantize(blocks, Kind[name]))


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "a.gguf", {"last": np.arange(64, dtype=np.float32)})


def test_an_open_file_stands_for_a_path(path):
    assert jt.load(io.BytesIO(path.read_bytes()))["last"].tolist() == list(range(64))
    with gzip.open(io.BytesIO(gzip.compress(path.read_bytes()))) as file:
        assert jt.load(file)["last"].tolist() == list(range(64))


def test_a_truncated_file_is_named(path):
    content = path.read_bytes()
    for length in range(4, len(content), 3):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match=r"a\.gguf: the file is truncated or damaged"):
            jt.load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"GGUF\3", b"GGUF\1", "has version 1"),
        (b"GGUF\3\0\0\0", b"GGUF\0\0\0\3", "is big-endian"),
        (struct.pack("<IQ", 6, 3), struct.pack("<IQ", 6, 1 << 60), "damaged"),  # The count of the scores.
        (struct.pack("<QI", 64, 0), struct.pack("<QI", 1 << 40, 0), "damaged"),  # The tensor's length and type.
        (struct.pack("<QI", 64, 0), struct.pack("<QI", 64, 999), "type of tensor that the gguf package does not know"),
        (struct.pack("<QI", 64, 0), struct.pack("<QI", 64, Kind.Q8_1), "'last' is of type Q8_1"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(path, old, new, message):
    assert path.read_bytes().count(old) == 1
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(ValueError, match=rf"a\.gguf: .*{message}"):
        jt.load(path)


def test_the_missing_package_is_named(path, run_python):
    source = "import sys; sys.modules['gguf'] = None; import jute; jute.load('a.gguf')"
    assert "pip install 'jute-tensor[gguf]'" in run_python(source, check=False).stderr
