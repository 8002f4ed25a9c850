"""Model files written by every released format."""

import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from leakattrib import load
from leakattrib.core.files import FORMAT
from leakattrib.registry import METHODS
from leakattrib.testing import toy_images

FOLDER = Path(__file__).parent / "models"
MODELS = [
    (archive.name, int(archive.stem.split("-")[1]), Path(name).stem)
    for archive in sorted(FOLDER.glob("format-*.zip"))
    for name in zipfile.ZipFile(archive).namelist()
    if name.endswith(".safetensors") and "/" not in name
]


def test_every_format_and_method_has_a_model():
    assert {number for _, number, _ in MODELS} == set(range(1, FORMAT + 1))
    assert {method for _, number, method in MODELS if number == FORMAT} == set(METHODS)


@pytest.mark.parametrize(("archive", "number", "method"), MODELS)
def test_an_old_model_gives_its_old_verdicts_and_still_learns(archive, number, method, tmp_path):
    shutil.unpack_archive(FOLDER / archive, tmp_path)
    bank = {"bank": tmp_path / "bank"} if method in ("manifpt-rgb", "manifpt-freq") else {}
    file, expected = tmp_path / f"{method}.safetensors", pd.read_json(tmp_path / f"{method}.json")
    for _ in ("as released", "saved again"):
        model = load(file, precision="fp32", device="cpu", verbose=False, **bank)
        verdicts = model.attribute(tmp_path / "suspects")
        for column in ["sha256", "verdict", "nearest", "runner_up", "note"]:
            assert verdicts[column].tolist() == expected[column].tolist()
        for column in ["probability", "p_value"]:
            assert_allclose(verdicts[column], expected[column], atol=1e-3)
        model.save(file)
    assert ("accuracy: not measured" in repr(model.summary())) == (number == 1)
    assert model.forget("new").enroll("z", toy_images("z", 3, seed=2)[0]).added == 3
