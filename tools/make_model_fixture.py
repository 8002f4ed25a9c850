"""Write tests/models/format-N.zip with this release: a model of each method, and its verdicts.

Run it once for each new format, and never again for an old one.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import torch
from PIL import Image

from leakattrib import load
from leakattrib.core.files import FORMAT
from leakattrib.registry import create
from leakattrib.testing import tiny_clip, tiny_vae, toy_images

SETTINGS = {
    "tiles": {"encoder": tiny_clip(), "effort": "fast"},
    "aim": {"encoder": tiny_clip(), "width": 32, "epochs": 60, "rate": 0.01},
    "proto": {"encoder": tiny_vae(), "size": 64, "backbone": "test_resnet", "pretrained": False}
    | {"window": 6, "swap": 0, "dim": 16, "epochs": 8, "rate": 0.01},
}
MACHINE = {"cache": False, "precision": "fp32", "device": "cpu", "verbose": False}
cholesky = torch.linalg.cholesky


def diagonal_if_large(matrix: torch.Tensor) -> torch.Tensor:
    """The lattice's full factor would take 6 MB. A diagonal one compresses to nothing."""
    return cholesky(matrix.diag().diag() if len(matrix) > 1000 else matrix)


def main() -> None:
    """Write the archive."""
    folder = Path(tempfile.mkdtemp())
    (folder / "suspects").mkdir()
    for number, image in enumerate(toy_images(["a", "b", "c", "new", "z"], 1, seed=1)[0]):
        Image.fromarray(image).save(folder / "suspects" / f"{number}.jpg", quality=95)
    for encoder in (tiny_clip(), tiny_vae()):
        shutil.copytree(encoder, folder / Path(encoder).name)
    for method, settings in SETTINGS.items():
        with patch("torch.linalg.cholesky", diagonal_if_large):
            model = create(method, **settings, **MACHINE).fit(*toy_images("abc", 36))
        model.enroll("new", toy_images(["new"], 5)[0])
        model.save(file := folder / f"{method}.safetensors")
        verdicts = load(file, **MACHINE).attribute(folder / "suspects")
        verdicts.drop(columns="path").to_json(file.with_suffix(".json"))
    target = Path(__file__).parent.parent / "tests" / "models" / f"format-{FORMAT}"
    if target.with_suffix(".zip").exists():
        sys.exit(f"{target}.zip exists, and must stay as its release wrote it.")
    shutil.make_archive(str(target), "zip", folder)


if __name__ == "__main__":
    main()
