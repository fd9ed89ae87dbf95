"""Checks that PyTorch works with the libraries that jute has loaded: a process holds one copy of each.

beside_torch.py DEVICE
"""

import sys

import numpy as np

import jute as jt
from machine import load_libraries, start_gpu


def main(device: str) -> None:
    start_gpu()
    load_libraries()
    import torch

    print(f"PyTorch: {torch.__version__}, with cuDNN {torch.backends.cudnn.version()}")
    # The results are integers, so a wrong one is off by at least 1.
    values = np.random.default_rng(0).integers(-3, 4, (2, 8, 8, 8)).astype(np.float32)
    theirs = torch.from_numpy(values).to(device)
    results = theirs @ theirs, torch.nn.functional.conv2d(theirs, theirs, padding=1)
    ours = jt.from_dlpack(theirs)
    for got, wanted in zip((ours @ ours, jt.nn.conv2d(ours, ours, padding=1)), results, strict=True):
        shared = torch.from_dlpack(got) if device == "cuda" else torch.from_numpy(got.numpy())
        torch.testing.assert_close(shared, wanted, rtol=0, atol=0.5)


if __name__ == "__main__":
    main(sys.argv[1])
