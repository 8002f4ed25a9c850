"""The research commands, as a user runs them."""

import json
import shutil

import pandas as pd
from conftest import run, tiny, write_toys
from PIL import Image, ImageFilter

from leakattrib import evaluate
from leakattrib.testing import tiny_clip

OWN = """
import numpy as np
from PIL import Image
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

def colours(table):
    return [np.asarray(Image.open(path)).mean((0, 1)) for path in table.path]

model = make_pipeline(FunctionTransformer(colours), GaussianNB())
"""


def test_our_method_and_the_users_are_scored_on_the_same_rows(tmp_path, monkeypatch):
    data = write_toys(tmp_path / "data", "abcd", 18)
    for label in "abcd":
        (data / label / "broken.png").write_text("no image")
    (tmp_path / "by_colour.py").write_text(OWN)
    monkeypatch.chdir(tmp_path)
    protocols = [word for p in ("robust", "open", "incremental") for word in ("--protocol", p)]
    result = run(
        *("evaluate", data, "--method", "tiles", "--method", "by_colour:model", *protocols),
        *("--condition", "blur", "--hold-out", "d", "--draws", 1, "--seed", 3, "-o", "run.json"),
        *("--encoder", tiny_clip(), "--effort", "fast"),
    )
    assert result.exit_code == 0 and "by_colour:model" in result.stdout
    saved = json.loads((tmp_path / "run.json").read_text())
    assert saved["settings"]["seed"] == 3 and "torch" in saved["settings"]["versions"]
    assert saved["settings"]["methods"]["tiles"]["effort"] == "fast"

    rows, figures = pd.DataFrame(saved["predictions"]), pd.DataFrame(saved["metrics"])
    ours, theirs = (own[["condition", "path"]].to_numpy() for _, own in rows.groupby("method"))
    assert (ours == theirs).all()
    clean = figures[figures.condition == "clean"].set_index("metric").value
    assert clean["refused count"].tolist() == [4, 4]
    assert clean["top-1"].between(0.85, 72 / 76).all()


def test_the_first_paper_on_a_wild_layout(tmp_path):
    data = write_toys(tmp_path / "wild", "abc", 20)
    for path in sorted(data.glob("*/*.png")):
        (folder := path.parent / "step1").mkdir(exist_ok=True)
        Image.open(path).filter(ImageFilter.GaussianBlur(0.5)).save(folder / path.name)
    splits = {"train": list(range(15)), "test": list(range(15, 20))}
    (data / "Split.json").write_text(json.dumps(splits))
    unknown, model = write_toys(tmp_path / "open", "z", 5), tiny("proto", epochs=3)

    result = evaluate(data, {"proto": model}, "proto-leaknet", unknown=unknown, verbose=False)
    assert list(result.settings["protocols"]) == ["robust", "open", "clusters"]
    step = result.predictions.query("condition == 'step1'")
    assert step.method.nunique() == 7 and step.path.nunique() == 15
    assert step.path.str.contains(r"step1.01[5-9]").all()

    result = evaluate(data, model, "ablations", only=["plain z0"], verbose=False)
    assert result.settings["methods"]["plain z0"]["steps"] == (0,)
    assert set(result.differences.method) == {"plain z0"}


def test_audit_and_fit_name_a_shortcut(tmp_path):
    data = write_toys(tmp_path / "data", "ab", 10)
    for path in data.glob("a/*.png"):
        Image.open(path).save(path.with_suffix(".jpg"), quality=80)
        path.unlink()
    shutil.copy(data / "b/000.png", data / "b/again.png")
    found = run("audit", data).stdout
    assert "guessed from file format alone: 100% right" in found and "again.png" in found

    model = tmp_path / "model.safetensors"
    said = run("fit", data, "-o", model, "--encoder", tiny_clip(), "--effort", "fast").stderr
    assert "file format alone" in said and "saved as JPEG at quality 80" in said
    assert str(tmp_path).encode() not in model.read_bytes()


def test_mistakes_get_one_sentence(known, tmp_path):
    for arguments, cause in [
        (["evaluate", known, "--protocol", "shut"], "must be one of"),
        (["evaluate", known, "--shots", "3"], "has no option shots"),
        (["evaluate", known, "--epochs", "3"], "No method given has the setting epochs"),
        (["evaluate", known, "--method", "absent:model"], "Cannot import absent:model"),
        (["evaluate", known, "-o", tmp_path / "run.csv"], "must end in .json"),
        (["audit", tmp_path / "absent"], "does not exist"),
        (["fetch", "ancient", tmp_path], "there is modern"),
        (["fetch", "modern", known], "holds other files"),
    ]:
        result = run(*arguments)
        assert result.exit_code == 1 and result.stdout == "", arguments
        assert cause in result.stderr and result.stderr.count("\n") == 1, result.stderr
