"""Data sets, which are their own loaders; samplers; and readers of the standard data sets."""

from . import utils
from .cifar import CIFAR10, CIFAR100
from .dataset import DataLoader, Dataset, ImageFolder, TensorDataset, VarDataset, dataset_root
from .mnist import EMNIST, MNIST
from .sampler import (
    BatchSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    SkipFirstBatchesSampler,
    SubsetRandomSampler,
)
from .voc import VOC

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "EMNIST",
    "MNIST",
    "VOC",
    "BatchSampler",
    "DataLoader",
    "Dataset",
    "ImageFolder",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "SkipFirstBatchesSampler",
    "SubsetRandomSampler",
    "TensorDataset",
    "VarDataset",
    "dataset_root",
    "utils",
]
