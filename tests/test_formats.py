"""Model files written by every released format."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from leakattrib import load
from leakattrib.core.files import FORMAT
from leakattrib.testing import toy_images


@pytest.mark.parametrize("method", ["tiles", "aim", "proto"])
@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_an_old_model_gives_its_old_verdicts_and_still_learns(number, method, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "models" / f"format-{number}.zip", tmp_path)
    file, expected = tmp_path / f"{method}.safetensors", pd.read_json(tmp_path / f"{method}.json")
    for _ in ("as released", "saved again"):
        model = load(file, precision="fp32", device="cpu", verbose=False)
        verdicts = model.attribute(tmp_path / "suspects")
        for column in ["sha256", "verdict", "nearest", "runner_up", "note"]:
            assert verdicts[column].tolist() == expected[column].tolist()
        for column in ["probability", "p_value"]:
            assert_allclose(verdicts[column], expected[column], atol=1e-3)
        model.save(file)
    assert ("not measured" in repr(model.summary())) == (number == 1)
    assert model.forget("new").enroll("z", toy_images("z", 3)[0]).added == 3
