"""Small colour photos: CIFAR-10 and CIFAR-100 (Krizhevsky, 2009)."""

from pathlib import Path
from typing import Any

import numpy as np

from .._files.pickling import Reader
from ._sources import extract, obtain
from .dataset import Dataset, Folder, Transform, dataset_root

__all__ = ["CIFAR10", "CIFAR100"]


def _unpickle(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            return dict(Reader(file, allow=()).load())
        except Exception as error:  # Damaged bytes can make an unpickler raise nearly anything.
            raise ValueError(f"{path}: this is not a whole CIFAR file; delete it to fetch it again") from error


class CIFAR10(Dataset):
    """A sample is (32 by 32 RGB image, label). `data` is uint8 [N, 32, 32, 3], beside `targets` and `classes`."""

    url = "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz"
    checksum = "md5:c58f30108f718f92721af3b95e74349a"
    base_folder = "cifar-10-batches-py"
    _train_files: tuple[str, ...] = tuple(f"data_batch_{number}" for number in range(1, 6))
    _test_file, _meta_file, _key_prefix = "test_batch", "batches.meta", ""

    def __init__(
        self,
        root: Folder = dataset_root + "/cifar_data/",
        train: bool = True,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        download: bool = True,
    ) -> None:
        super().__init__()
        self.root, self.train, self.transform, self.target_transform = root, train, transform, target_transform
        root = Path(root).expanduser()
        files = (self._meta_file, *(self._train_files if train else [self._test_file]))
        names = [f"{self.base_folder}/{file}" for file in files]
        if not all(Path(root, name).exists() for name in names):
            archive = obtain(self.url, Path(root, self.url.rpartition("/")[2]), self.checksum, download)
            extract(archive, names, root)
        meta, *batches = (_unpickle(Path(root, name)) for name in names)
        self.data = np.concatenate([batch["data"] for batch in batches]).reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        self.targets = [label for batch in batches for label in batch[f"{self._key_prefix}labels"]]
        self.classes = meta[f"{self._key_prefix}label_names"]
        self.class_to_idx = {name: number for number, name in enumerate(self.classes)}

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> Any:
        from ..transform._pillow import Image

        image, target = Image.fromarray(self.data[index]), self.targets[index]
        return (
            image if self.transform is None else self.transform(image),
            target if self.target_transform is None else self.target_transform(target),
        )


class CIFAR100(CIFAR10):
    """`CIFAR10` with 100 classes."""

    url = "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz"
    checksum = "md5:eb9058c3a382ffc7106e4002c42a8d85"
    base_folder = "cifar-100-python"
    _train_files = ("train",)
    _test_file, _meta_file, _key_prefix = "test", "meta", "fine_"
