"""Handwritten characters: MNIST (LeCun, Cortes and Burges) and EMNIST (Cohen, Afshar, Tapson and van Schaik)."""

import gzip
import struct
import zlib
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ._sources import extract, obtain
from .dataset import Dataset, Folder, Transform, dataset_root

__all__ = ["EMNIST", "MNIST"]


def _read_idx(path: Path, axes: int) -> np.ndarray:
    """An IDX file of bytes. A browser may have unpacked it and kept its name."""
    content = path.read_bytes()
    try:
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        magic, *shape = struct.unpack_from(f">{axes + 1}I", content)
        if magic != 0x800 + axes:
            raise ValueError(f"it starts with {content[:4]!r}")
        return np.frombuffer(content, np.uint8, offset=4 * (axes + 1)).reshape(shape).copy()
    except (ValueError, EOFError, OSError, struct.error, zlib.error) as error:
        raise ValueError(f"{path}: this is not a whole IDX file ({error}); delete it to fetch it again") from error


class _Characters(Dataset):
    transform: Transform | None

    def _read(self, images: Path, labels: Path) -> None:
        self.mnist = {"images": _read_idx(images, 3), "labels": _read_idx(labels, 1)}
        self.total_len = len(self.mnist["labels"])
        if len(self.mnist["images"]) != self.total_len:
            raise ValueError(f"{images} has {len(self.mnist['images'])} images, but there are {self.total_len} labels")

    def __getitem__(self, index: int) -> Any:
        pixels, label = self.mnist["images"][index], int(self.mnist["labels"][index])
        if self.transform is None:
            return np.repeat(pixels[None] * np.float32(1 / 255), 3, 0), label
        from ..transform import Image, to_tensor

        return to_tensor(self.transform(Image.fromarray(pixels).convert("RGB"))), label


class MNIST(_Characters):
    """A sample is (float32 [3, 28, 28] from 0 to 1, label). `transform` gets an RGB image; `to_tensor` follows it."""

    # The Common Visual Data Foundation hosts the files with the authors' permission.
    url = "https://storage.googleapis.com/cvdf-datasets/mnist/"
    checksums: ClassVar[dict[str, str]] = {
        "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
        "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
        "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
    }

    def __init__(
        self,
        data_root: Folder = dataset_root + "/mnist_data/",
        train: bool = True,
        download: bool = True,
        batch_size: int = 16,
        shuffle: bool = False,
        transform: Transform | None = None,
    ) -> None:
        super().__init__(batch_size, shuffle)
        self.data_root, self.is_train, self.transform = data_root, train, transform
        root = Path(data_root).expanduser()
        names = [name for name in self.checksums if name.startswith("train") == bool(train)]
        self._read(*[obtain(self.url + name, root / name, self.checksums[name], download) for name in names])


class EMNIST(_Characters):
    """Digits and letters, upright and in `MNIST`'s form."""

    url = "https://biometrics.nist.gov/cs_links/EMNIST/gzip.zip"
    checksum = "md5:58c8d27c78d21e728a6bc7b3cc06412e"
    splits = ("byclass", "bymerge", "balanced", "letters", "digits", "mnist")

    def __init__(
        self,
        data_root: Folder = dataset_root + "/emnist_data/",
        split: str = "byclass",
        train: bool = True,
        download: bool = True,
        batch_size: int = 16,
        shuffle: bool = False,
        transform: Transform | None = None,
    ) -> None:
        if split not in self.splits:
            raise ValueError(f"EMNIST: split is {split!r}; expected one of {', '.join(self.splits)}")
        super().__init__(batch_size, shuffle)
        self.data_root, self.is_train, self.transform = data_root, train, transform
        root, stem = Path(data_root).expanduser(), f"gzip/emnist-{split}-{'train' if train else 'test'}"
        names = [f"{stem}-images-idx3-ubyte.gz", f"{stem}-labels-idx1-ubyte.gz"]
        if not all((root / name).exists() for name in names):
            extract(obtain(self.url, root / "gzip.zip", self.checksum, download), names, root)
        self._read(*[root / name for name in names])
        self.mnist["images"] = self.mnist["images"].transpose(0, 2, 1)
