"""The readers of standard data sets, on small files in the real formats, and their downloads, from a local server."""

import functools
import gzip
import hashlib
import http.server
import io
import os
import pickle
import struct
import tarfile
import threading
import zipfile

import numpy as np
import pytest
from PIL import Image

from jute import dataset as data
from jute import transform

PIXELS = np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype=np.uint8)
DIGITS, LABELS = PIXELS[:, :28, :28, 0], np.uint8([7, 0, 3])


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """`publish(name, content)` serves a file, and gives its URL and checksum."""

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *args):
            pass

    folder = tmp_path / "served"
    folder.mkdir()
    monkeypatch.setenv("no_proxy", "*")
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()

        def serve(name, content):
            (folder / name).write_bytes(content)
            return f"http://127.0.0.1:{server.server_port}/{name}", f"md5:{hashlib.md5(content).hexdigest()}"

        yield serve
        server.shutdown()


def idx(array):
    return gzip.compress(struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape) + array.tobytes())


def tar(files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tarred:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tarred.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


@pytest.fixture
def served_mnist(publish, monkeypatch):
    checksums = {}
    for name in data.MNIST.checksums:
        array = DIGITS if "images" in name else LABELS
        url, checksums[name] = publish(name, idx(array if "train" in name else array[:1]))
    monkeypatch.setattr(data.MNIST, "url", url.removesuffix(name))
    monkeypatch.setattr(data.MNIST, "checksums", checksums)


def test_mnist_is_downloaded_once_and_has_three_channels(served_mnist, tmp_path):
    root = tmp_path / "mnist"
    images, labels = next(iter(data.mnist.MNIST(root)))
    np.testing.assert_allclose(images.numpy(), np.stack([DIGITS / 255] * 3, 1), rtol=1e-6)
    assert (labels.dtype, labels.tolist()) == ("int32", [7, 0, 3])
    assert data.MNIST(root, train=False).total_len == 1
    assert data.MNIST(root, download=False, transform=transform.Resize(8))[0][0].shape == (3, 8, 8)
    assert data.MNIST.__init__.__defaults__[0].startswith(data.dataset_root)

    path = root / "train-images-idx3-ubyte.gz"
    path.write_bytes(gzip.decompress(path.read_bytes()))  # As a browser saves it.
    assert (data.MNIST(root).mnist["images"] == DIGITS).all()
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ValueError, match=r"train-images.*not a whole IDX file"):
        data.MNIST(root)


def test_a_failed_download_leaves_nothing(served_mnist, publish, tmp_path):
    root = tmp_path / "mnist"
    with pytest.raises(FileNotFoundError, match="pass download=True"):
        data.MNIST(root, download=False)
    publish("train-images-idx3-ubyte.gz", b"<html>Sign in</html>")
    with pytest.raises(OSError, match="its md5 checksum is"):
        data.MNIST(root)
    (tmp_path / "served/train-images-idx3-ubyte.gz").unlink()
    with pytest.raises(OSError, match=r"404.*put the file at"):
        data.MNIST(root)
    assert not os.listdir(root)


def test_emnist_is_turned_upright(tmp_path):
    with zipfile.ZipFile(tmp_path / "gzip.zip", "w") as zipped:
        zipped.writestr("gzip/emnist-letters-test-images-idx3-ubyte.gz", idx(DIGITS.transpose(0, 2, 1)))
        zipped.writestr("gzip/emnist-letters-test-labels-idx1-ubyte.gz", idx(LABELS))
    image, label = data.EMNIST(tmp_path, "letters", train=False, download=False)[2]
    assert (label, np.allclose(image[1], DIGITS[2] / 255)) == (3, True)


def cifar_file(**entries):
    return pickle.dumps({"data": PIXELS.transpose(0, 3, 1, 2).reshape(3, -1), **entries}, 2)


def test_cifar10_takes_only_its_own_files_from_the_archive(publish, monkeypatch, tmp_path):
    files = {f"data_batch_{number}": cifar_file(labels=[number, 0, 1]) for number in range(1, 6)}
    files |= {"batches.meta": pickle.dumps({"label_names": ["plane", "car"]}), "../../stray": b""}
    url, checksum = publish("c.tar.gz", tar({f"cifar-10-batches-py/{name}": files[name] for name in files}))
    monkeypatch.setattr(data.CIFAR10, "url", url)
    monkeypatch.setattr(data.CIFAR10, "checksum", checksum)

    dataset = data.CIFAR10(tmp_path / "cifar", transform=np.asarray, target_transform=lambda label: -label)
    assert (len(dataset), dataset.class_to_idx, dataset[12][1]) == (15, {"plane": 0, "car": 1}, -5)
    assert (dataset[4][0] == PIXELS[1]).all()
    assert not list(tmp_path.rglob("stray"))
    with pytest.raises(ValueError, match=r"lacks a file.*test_batch"):
        data.CIFAR10(tmp_path / "cifar", train=False)


def test_cifar100_reads_fine_labels_and_runs_no_code(tmp_path):
    folder = tmp_path / "cifar-100-python"
    folder.mkdir()
    (folder / "meta").write_bytes(pickle.dumps({"fine_label_names": ["apple"]}))
    (folder / "test").write_bytes(cifar_file(fine_labels=[9, 8, 7], coarse_labels=[0, 0, 0]))
    images, labels = next(iter(data.cifar.CIFAR100(tmp_path, train=False, download=False)))
    assert ((images.numpy() == PIXELS).all(), labels.tolist()) == (True, [9, 8, 7])

    (folder / "train").write_bytes(cifar_file(fine_labels=os.getcwd))
    with pytest.raises(ValueError, match="not a whole CIFAR file") as caught:
        data.CIFAR100(tmp_path, download=False)
    assert "could run any code" in str(caught.value.__cause__)


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, "PNG")


def test_an_image_folder_as_people_really_have_it(tmp_path):
    photo = Image.fromarray(PIXELS[0])
    with pytest.raises(FileNotFoundError, match="no folders with images"):
        data.ImageFolder(tmp_path)
    save(photo, tmp_path / "dog/deep/1.PNG")
    save(photo.convert("L"), tmp_path / "cat/1.png")
    for stray in ("cat/._1.png", "cat/notes.txt", ".ipynb_checkpoints/1.png", "__MACOSX/1.png", "loose.png"):
        save(photo, tmp_path / stray)

    dataset = data.dataset.ImageFolder(tmp_path, transform.ToTensor())
    images, labels = next(iter(dataset))
    assert (dataset.classes, images.shape, labels.tolist()) == (["cat", "dog"], [2, 3, 32, 32], [0, 1])
    (tmp_path / "cat/1.png").write_bytes((tmp_path / "cat/1.png").read_bytes()[:200])
    with pytest.raises(OSError, match=r"cat/1\.png: this is not a whole image"):
        dataset[0]


def test_voc_keeps_class_numbers(tmp_path):
    save(Image.fromarray(PIXELS[0]), tmp_path / "JPEGImages/a.jpg")
    save(Image.fromarray(np.uint8([[0, 20], [255, 3]])), tmp_path / "SegmentationClass/a.png")
    lists = tmp_path / "ImageSets/Segmentation"
    lists.mkdir(parents=True)
    (lists / "val.txt").write_bytes(b"\xef\xbb\xbfa\r\n\r\n")
    image, label = data.VOC(tmp_path, "val")[0]
    assert (image.shape, label.shape, set(label.flat)) == ((3, 513, 513), (513, 513), {0, 3, 20, 255})
    (lists / "train.txt").write_text("b")
    with pytest.raises(FileNotFoundError, match=r"b\.jpg is missing"):
        data.VOC(tmp_path)


def only_image(tmp_path, image, name, loader=None, **options):
    (tmp_path / "class").mkdir(exist_ok=True)
    image.save(tmp_path / "class" / name, **options)
    return np.asarray(data.ImageFolder(tmp_path, loader=loader)[0][0])


@pytest.mark.parametrize(
    ("dtype", "name"), [("uint16", "a.png"), ("uint16", "a.pgm"), ("i4", "a.tif"), ("f4", "a.tif")]
)
def test_an_image_of_more_than_8_bits_is_never_cut_off(tmp_path, dtype, name):
    image = Image.fromarray(np.array([[10000, 30000, 60000]], dtype))
    with pytest.raises(ValueError, match=rf"{name}: its pixels have more than 8 bits.*loader"):
        only_image(tmp_path, image, name)
    assert only_image(tmp_path, image, name, Image.open).tolist() == [[10000, 30000, 60000]]


def test_a_photo_is_turned_as_its_exif_data_says(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # The orientation of a phone that is held upright.
    assert (
        only_image(tmp_path, Image.fromarray(PIXELS[0, :8]), "a.png", exif=exif) == np.rot90(PIXELS[0, :8], -1)
    ).all()


@pytest.mark.parametrize("name", ["a.png", "a.gif"])
def test_a_drawing_on_a_transparent_ground_stays_visible(tmp_path, name):
    drawing = Image.fromarray(np.uint8([[[0, 0, 0, 255], [0, 0, 0, 0]]]))
    assert only_image(tmp_path, drawing, name).tolist() == [[[0, 0, 0], [255, 255, 255]]]
