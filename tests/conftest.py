from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from leakattrib.cli import app
from leakattrib.registry import create
from leakattrib.testing import tiny_backbone, tiny_clip, tiny_pipeline, tiny_vae, toy_images


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEAKATTRIB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def tiny_settings(method):
    backbone = {"backbone": "test_resnet", "pretrained": False}
    network = {"epochs": 10, "rate": 0.005, "trial": False}
    if method == "tiles":
        return {"encoder": tiny_clip()}
    if method == "proto":
        own = {"size": 64, "window": 6, "swap": 0, "dim": 16, "epochs": 3, "rate": 0.01}
        return {"encoder": tiny_vae()} | backbone | network | own
    if method in ("aim", "rine", "univfd"):
        return {"encoder": tiny_clip(), "width": 32, "epochs": 60, "rate": 0.01}
    if method in ("npr", "freqnet"):
        return network | {"width": 16, "window": 32, "epochs": 3, "batch_size": 32, "rate": 0.002}
    if method == "susy":
        return backbone | network | {"size": 32, "epochs": 3}
    if method.startswith("manifpt"):
        own = {"encoder": tiny_backbone(), "width": 32} if method.endswith("sl") else backbone
        return network | own | {"size": 32, "bank": toy_images(["photo"], 4)[0]}
    if method == "occ-clip":
        own = {"epochs": 200, "rate": 0.02, "push": 0.01}
        return {"encoder": tiny_clip(text=True), "examples": 20} | network | own
    if method == "latenttracer":
        return {"encoder": (tiny_vae(), tiny_vae(2), tiny_vae(3)), "size": 16, "steps": 1}
    assert method == "latte"
    return {"encoder": tiny_pipeline(), "size": 32, "width": 16} | backbone | network


def tiny(method, **params):
    """The method with tiny random weights."""
    return create(method, **tiny_settings(method) | {"verbose": False} | params)


def write_toys(root: Path, generators, count, seed=0, make=toy_images):
    """A folder per toy generator."""
    images, labels = make(generators, count, seed)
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
