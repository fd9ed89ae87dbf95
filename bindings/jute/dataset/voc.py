"""The segmentation task of PASCAL VOC (Everingham and others)."""

from pathlib import Path
from typing import Any

import numpy as np

from ._images import read_image, read_rgb
from .dataset import Dataset, Folder, dataset_root

__all__ = ["VOC"]


class VOC(Dataset):
    """A sample is (uint8 image [3, 513, 513], uint8 classes [513, 513]). It downloads nothing.

    `data_root` holds JPEGImages, SegmentationClass and ImageSets, as VOCdevkit/VOC2012 does.
    """

    NUM_CLASSES = 21
    _SIZE = (513, 513)

    def __init__(self, data_root: Folder = dataset_root + "/voc/", split: str = "train") -> None:
        super().__init__()
        self.data_root, self.split = data_root, split
        names = Path(data_root, "ImageSets", "Segmentation", f"{split}.txt").read_text("utf-8-sig").split()
        self.image_path = [str(Path(data_root, "JPEGImages", f"{name}.jpg")) for name in names]
        self.label_path = [str(Path(data_root, "SegmentationClass", f"{name}.png")) for name in names]
        for path in self.image_path + self.label_path:
            if not Path(path).is_file():
                raise FileNotFoundError(f"VOC: {split}.txt lists a sample whose {path} is missing")
        self.total_len = len(names)

    def __getitem__(self, index: int) -> Any:
        from ..transform._pillow import Image

        # The classes were drawn on the pixels as they are stored.
        image = read_rgb(self.image_path[index], upright=False).resize(self._SIZE)
        label = read_image(self.label_path[index]).resize(self._SIZE, Image.Resampling.NEAREST)
        return np.array(image).transpose(2, 0, 1), np.array(label)
