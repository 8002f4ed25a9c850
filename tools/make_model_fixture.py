"""Write an archive in tests/models/ with this release: models, and their verdicts.

It holds each method that has no model in the current format yet. Run it after adding a method or a
format, and never change an old archive.
"""

import shutil
import sys
import tempfile
import zipfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from leakattrib import __version__, load
from leakattrib.core.files import FORMAT
from leakattrib.core.training import train
from leakattrib.registry import METHODS, create
from leakattrib.testing import toy_images

TESTS = Path(__file__).parents[1] / "tests"
sys.path.append(str(TESTS))
from conftest import tiny_settings  # noqa: E402

MACHINE = {"cache": False, "precision": "fp32", "device": "cpu", "verbose": False}
cholesky = torch.linalg.cholesky


def diagonal_if_large(matrix: torch.Tensor) -> torch.Tensor:
    """The lattice's full factor would take 6 MB. A diagonal one compresses to nothing."""
    return cholesky(matrix.diag().diag() if len(matrix) > 1000 else matrix)


def coarsen(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Leave only two values in each large tensor, which then compresses well."""
    for tensor in tensors.values():
        if tensor.numel() > 2000:
            tensor.copy_(tensor.sign() * tensor.std())
    return tensors


def coarse_training(network: torch.nn.Module, *args: object, **options: object) -> pd.DataFrame:
    """Train, then coarsen."""
    history = train(network, *args, **options)
    coarsen(network.state_dict())
    return history


def coarse_copy(encoder: str, folder: Path) -> str:
    """A coarse copy of an encoder, named after its temporary folder to keep it apart."""
    if not (target := folder / f"encoder-{Path(encoder).parent.name[-6:]}").exists():
        for file in shutil.copytree(encoder, target).rglob("*.safetensors"):
            tensors = {name: value.clone() for name, value in load_file(file).items()}
            save_file(coarsen(tensors), file, {"format": "pt"})
    return str(target)


def write_images(images: list[np.ndarray], folder: Path) -> Path:
    """Save images as JPEG."""
    folder.mkdir()
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{number}.jpg", quality=95)
    return folder


def main() -> None:
    """Write the archive."""
    earlier = (TESTS / "models").glob(f"format-{FORMAT}*.zip")
    done = {Path(name).stem for file in earlier for name in zipfile.ZipFile(file).namelist()}
    target = TESTS / "models" / f"format-{FORMAT}-{__version__}"
    if Path(f"{target}.zip").exists() or not (methods := METHODS.keys() - done):
        sys.exit("Every method has its model, or this release has its archive.")
    folder = Path(tempfile.mkdtemp())
    suspects = write_images(toy_images("abcyz", 1, seed=1, grain=True)[0], folder / "suspects")
    bank = write_images(toy_images(["photo"], 2)[0], folder / "bank")
    for method in sorted(methods):
        settings = tiny_settings(method)
        if names := [
            coarse_copy(str(own), folder) for own in np.atleast_1d(settings.get("encoder", []))
        ]:
            settings["encoder"] = names[0] if len(names) == 1 else tuple(names)
        outside = {"bank": bank} if "bank" in settings else {}
        with (
            patch("torch.linalg.cholesky", diagonal_if_large),
            patch("leakattrib.core.network.train", coarse_training),
        ):
            model = create(method, **settings | outside, **MACHINE)
            model.fit(*toy_images("abc", 36, grain=True))
        model.enroll("new", toy_images("y", 5, grain=True)[0])
        model.save(file := folder / f"{method}.safetensors")
        verdicts = load(file, **outside, **MACHINE).attribute(suspects, error_rate=1)
        verdicts.drop(columns="path").to_json(folder / f"{method}.json")
    shutil.make_archive(str(target), "zip", folder)


if __name__ == "__main__":
    main()
