from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from leakattrib.cli import app
from leakattrib.registry import create
from leakattrib.testing import tiny_clip, tiny_vae, toy_images


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEAKATTRIB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def tiny(method, **params):
    """The method with a tiny random encoder."""
    if method == "proto":
        own = {"encoder": tiny_vae(), "size": 64, "backbone": "test_resnet", "pretrained": False}
        own |= {"window": 6, "swap": 0, "dim": 16, "epochs": 8, "rate": 0.01}
        own |= {"trial": False}
    elif method == "tiles":
        own = {"encoder": tiny_clip()}
    else:
        own = {"encoder": tiny_clip(), "width": 32, "epochs": 60, "rate": 0.01}
    return create(method, **own | {"verbose": False} | params)


def write_toys(root: Path, generators, count, seed=0):
    """A folder per toy generator."""
    images, labels = toy_images(generators, count, seed)
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        (root / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(root / label / f"{number % count:03}.png")
    return root


@pytest.fixture(scope="session")
def known(tmp_path_factory):
    return write_toys(tmp_path_factory.mktemp("known"), "abc", 36)


@pytest.fixture(scope="session")
def suspects(tmp_path_factory):
    return write_toys(tmp_path_factory.mktemp("suspects"), "abc", 6, seed=1)
