"""Picks the format that a file's name promises."""

from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, cast

from . import jittor_format, numpy_format, safetensors_format, torch_format

Write = Callable[[Any, IO[bytes]], None]

_WRITERS: dict[str, Write] = {
    **dict.fromkeys((".pth", ".pt", ".bin", ".pth.tar", ".pt.tar"), torch_format.write),
    ".safetensors": safetensors_format.write,
    ".npz": numpy_format.write_npz,
    ".npy": numpy_format.write_npy,
}
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".lzma", ".zst", ".lz4")
# `save` refuses these suffixes, since the programs that read such files could not open a pickle.
_OTHER_FORMATS = (
    *(".onnx", ".ort", ".pb", ".pbtxt", ".tflite", ".keras", ".h5", ".hdf5", ".gguf", ".ggml", ".msgpack"),
    *(".mlmodel", ".mlpackage", ".engine", ".trt", ".caffemodel", ".torchscript", ".pt2", ".pte", ".ptl"),
    *(".json", ".jsonl", ".yaml", ".yml", ".toml", ".xml", ".txt", ".csv", ".tsv", ".xlsx"),
    *(".mat", ".nc", ".zarr", ".parquet", ".arrow", ".feather"),
    *(".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".wav", ".mp3", ".mp4"),
    *(".zip", ".7z", ".tgz", *_COMPRESSIONS),
)


def writer_for(name: str) -> Write:
    lowered = name.lower()
    if lowered.endswith(_OTHER_FORMATS):
        expected = "expected .pkl, .pth, .safetensors, .npz or .npy"
        raise ValueError(f"save: {name}: jute does not write {Path(name).suffix} files; {expected}")
    return next((write for suffix, write in _WRITERS.items() if lowered.endswith(suffix)), jittor_format.write)


def write_to_open_file(content: Any, file: IO[bytes], name: str) -> None:
    if name.lower().endswith(_COMPRESSIONS):  # `gzip.open` and its kin compress what they are given.
        name = name.rpartition(".")[0]
    writer_for(name)(content, cast(IO[bytes], _Appending(file)))


class _Appending:
    """Hides a file's `seek`. A compressing file wrongly claims to have one, and a file opened to append ignores it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def write(self, data: bytes) -> int:
        whole = rest = memoryview(data)
        while rest:  # An unbuffered file may take only a part.
            rest = rest[self._file.write(rest) or len(rest) :]
        return len(whole)

    def flush(self) -> None:
        """The file's owner flushes it."""
