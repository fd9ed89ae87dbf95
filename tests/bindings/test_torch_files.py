"""All that `torch.save` writes and wrote, and what `torch.load` makes of jute's files."""

import io
import pickle
import struct
import tarfile
import zipfile

import numpy as np
import pytest
import torch

import jute as jt


@pytest.fixture(params=["zip", "legacy"])
def through_torch(request, tmp_path):
    """What jute loads of what PyTorch saves, in either form."""

    def convert(content, allow=(), **options):
        torch.save(content, tmp_path / "a.pth", _use_new_zipfile_serialization=request.param == "zip", **options)
        return jt.load(tmp_path / "a.pth", allow)

    return convert


def test_a_negated_view_has_its_values(through_torch):
    views = {str(dtype): torch.tensor([[1, -2], [0, 4]], dtype=dtype).T._neg_view() for dtype in
             (torch.float32, torch.float64, torch.bfloat16, torch.int8, torch.int64)}  # fmt: skip
    views["plain"] = views["torch.float32"]._neg_view()
    views["imaginary"] = torch.tensor([1 + 2j, 3 - 4j]).conj().imag
    views["parameter"] = torch.nn.Parameter(views["torch.float64"])
    loaded = through_torch(views)
    assert {name: var.tolist() for name, var in loaded.items()} == {name: x.tolist() for name, x in views.items()}


class Scaler:
    """Derives a value when it is restored."""

    def __init__(self, spread):
        self.spread, self.variance = spread, (spread * spread).tolist()

    def __getstate__(self):
        return {"spread": self.spread}

    def __setstate__(self, state):
        self.__init__(state["spread"])


@pytest.mark.parametrize("suffix", [".pkl", ".pth"])
def test_a_tensor_has_its_values_while_the_rest_loads(tmp_path, suffix):
    jt.save(Scaler(jt.array([3.0])), tmp_path / f"a{suffix}")
    assert jt.load(tmp_path / f"a{suffix}", allow=[Scaler]).variance == [9]


def test_so_has_one_that_pytorch_saved(through_torch):
    scalers = [Scaler(torch.tensor([3.0])), Scaler(torch.tensor([2, 5], dtype=torch.int16))]
    assert [scaler.variance for scaler in through_torch(scalers, [Scaler])] == [[9], [4, 25]]


@pytest.mark.parametrize("protocol", [1, 2, 3, 4, 5])
def test_attributes_subclasses_storages_and_plain_values(through_torch, monkeypatch, protocol):
    subclass = type("Tagged", (torch.Tensor,), {"__module__": "pickle"})  # A module in which pickle can find it.
    monkeypatch.setattr(pickle, "Tagged", subclass, raising=False)
    values = torch.tensor([1.0, 2.0])
    tensors = [
        values.clone(),
        torch.nn.Parameter(values.clone()),
        *(values.clone().as_subclass(subclass) for _ in "ab"),
    ]
    for tensor in tensors:
        tensor.is_shared, tensor.sum = True, "would hide a method"
    plain = [torch.Size([2, 3]), torch.half, torch.complex64, torch.device("cuda:1"), torch.strided, torch.__version__]
    storages = [values._typed_storage(), torch.tensor([7, 8], dtype=torch.uint8).untyped_storage()]
    loaded = through_torch([tensors, plain, storages, values], pickle_protocol=protocol)
    assert [(var.tolist(), var.is_shared, var.sum().item()) for var in loaded[0]] == [([1, 2], True, 3)] * 4
    assert loaded[1] == [(2, 3), "float16", "complex64", "cuda:1", "strided", str(torch.__version__)]
    assert [var.tolist() for var in (*loaded[2], loaded[3])] == [[1, 2], [7, 8], [1, 2]]


def test_tied_tensors_are_one_var(through_torch):
    weight = torch.arange(4.0).reshape(2, 2)
    tied, also_tied, turned, row = through_torch([weight, weight.detach(), weight.T, weight[1]])
    assert tied is also_tied
    assert (turned.tolist(), row.tolist()) == ([[0, 2], [1, 3]], [2, 3])


def test_a_plain_pickle_of_tensors_loads(tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"x": torch.arange(6).reshape(2, 3)[:, 1]}))
    assert jt.load(tmp_path / "a.pkl")["x"].tolist() == [1, 4]


def test_a_file_without_checksums_loads(tmp_path):
    torch.serialization.set_crc32_options(False)
    try:
        torch.save({"x": torch.arange(3)}, tmp_path / "a.pth")
    finally:
        torch.serialization.set_crc32_options(True)
    assert jt.load(tmp_path / "a.pth")["x"].tolist() == [0, 1, 2]


def test_a_big_endian_file_that_was_zipped_again_loads(tmp_path):
    jt.save([jt.array([1.5, -2.0]), jt.array([1, 515], "uint32")], tmp_path / "a.pth")
    with (
        zipfile.ZipFile(tmp_path / "a.pth") as old,
        zipfile.ZipFile(tmp_path / "b.pth", "w", zipfile.ZIP_DEFLATED) as new,
    ):
        new.writestr("__MACOSX/archive/._data.pkl", b"")
        for name in old.namelist():
            content = b"big" if name.endswith("byteorder") else old.read(name)
            new.writestr(name, np.frombuffer(content, "u4").byteswap().tobytes() if "/data/" in name else content)
    assert [var.tolist() for var in jt.load(tmp_path / "b.pth")] == [[1.5, -2], [1, 515]]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("torch.ones(2).to(torch.float8_e4m3fn)", "type float8_e4m3fn, which jute does not have"),
        ("torch.quantize_per_tensor(torch.ones(2), 0.5, 0, torch.qint8)", "a quantised tensor"),
        ("torch.eye(2).to_sparse()", "a sparse tensor"),
        ("torch.ones(2, device='meta')", "no values"),
    ],
)
def test_what_jute_lacks_is_named_and_not_taken_for_code(through_torch, call, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        through_torch({"x": eval(call)})
    assert "allow" not in str(caught.value)


def test_the_tar_form_loads(tmp_path):
    """It is that of torchvision's resnet18-5c106cde.pth. "w" is a strided view of a part of a storage, and "p" is a
    parameter that is made empty and then given its state."""
    one, parameter = pickle.dumps(1, 2), b"ctorch.nn.parameter\nParameter\n)\x81(V3\nQN}\x88\x89tb"
    storage = b"\x80\x02K\x01Vcpu\nctorch\nFloatStorage\n\x87." + struct.pack("<q5f", 5, 1, 2, 3, 4, 5)
    members = {
        "sys_info": pickle.dumps({"protocol_version": 1000, "little_endian": True}, 2),
        "pickle": b"\x80\x02}Vw\nV3\nQsVp\n" + parameter + b"s.",
        "tensors": one + b"\x80\x02K\x03K\x02ctorch\nFloatTensor\n\x87." + struct.pack("<iiqqq", 1, 0, 2, 2, 1),
        "storages": one + storage + pickle.dumps([(2, 1, 1, 4)], 2),
    }
    with tarfile.open(tmp_path / "old.pth", "w", format=tarfile.PAX_FORMAT) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    assert {name: var.tolist() for name, var in jt.load(tmp_path / "old.pth").items()} == {"w": [3, 5], "p": [3, 5]}
    (tmp_path / "old.pth").write_bytes((tmp_path / "old.pth").read_bytes()[:3600])
    with pytest.raises(ValueError, match="truncated or damaged"):
        jt.load(tmp_path / "old.pth")


@pytest.mark.parametrize("is_open", [False, True])
def test_records_are_aligned(tmp_path, is_open):
    path = tmp_path / "a.pth"
    with path.open("wb") as file:
        jt.save([jt.ones(size, dtype="uint8") for size in range(12)], file if is_open else path)
    data = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        headers = [entry.header_offset for entry in archive.infolist()]
    assert {(start + 30 + sum(struct.unpack_from("<HH", data, start + 26))) % 64 for start in headers} == {0}


def test_pytorch_maps_jutes_file_and_needs_no_jute(tmp_path):
    x = jt.array([[1.5, 2]], "bfloat16")
    jt.save([x, x.shape, x.dtype], tmp_path / "a.pth.tar")
    tensor, shape, dtype = torch.load(tmp_path / "a.pth.tar", mmap=True, weights_only=True)
    assert (tensor.tolist(), tensor.data_ptr() % 64, shape, dtype) == ([[1.5, 2]], 0, (1, 2), torch.bfloat16)
    assert jt.load(tmp_path / "a.pth.tar")[1:] == [[1, 2], "bfloat16"]
