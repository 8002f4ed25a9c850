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
        verdicts = model.attribute(tmp_path / "suspects", error_rate=1)
        for column in ["sha256", "verdict", "nearest", "runner_up", "note"]:
            assert verdicts[column].tolist() == expected[column].tolist()
        for column in ["probability", "p_value"]:
            assert_allclose(verdicts[column], expected[column], atol=1e-3)
        model.save(file)
    default = model.attribute(tmp_path / "suspects")
    assert set(default.verdict[default.verdict != verdicts.verdict]) <= {"inconclusive"}
    assert number > 1 or not default.verdict.isin(model.classes_).any()
    assert ("a new fit will do better" in default.attrs["caveat"]) == (number < 3)
    assert ("accuracy: not measured" in repr(model.summary())) == (number == 1)
    assert model.forget("new").enroll("z", toy_images("z", 3, seed=2)[0]).added == 3


def test_an_old_model_names_what_its_calibration_supports(tmp_path):
    shutil.unpack_archive(FOLDER / "format-2.zip", tmp_path)
    model = load(tmp_path / "tiles.safetensors", precision="fp32", device="cpu", verbose=False)
    model.enroll("z", toy_images("z", 5)[0])
    images, labels = toy_images("abcz", 5, seed=3)
    verdicts, forced = (model.attribute(images, 0.05, rate, 0) for rate in (0.05, 1))
    named = verdicts.verdict.isin(model.classes_)
    assert named.any() and (verdicts.verdict == labels)[named].all()
    # It never measured an enrolled class, nor an image stored in another way.
    assert "z" in set(forced.nearest) and "z" not in set(verdicts.verdict)
    assert not model.attribute(tmp_path / "suspects", 0, unseen=0).verdict.isin(list("abc")).any()
