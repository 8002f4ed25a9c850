"""The commands, as a user runs them."""

import io
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from conftest import run, tiny, tiny_settings, write_toys
from PIL import Image

from leakattrib import load
from leakattrib.commands import options
from leakattrib.registry import METHODS
from leakattrib.testing import tiny_clip, toy_images


@pytest.fixture(scope="module")
def saved(known, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "case.safetensors"
    result = run("fit", known, "-o", path, "--encoder", tiny_clip(), "--effort", "fast")
    assert result.exit_code == 0 and result.stdout == ""
    assert "108 images of 3 classes: a (36), b (36), c (36)" in result.stderr
    shutil.copytree(tiny_clip(), path.parent / "tiny-clip")
    return path


@pytest.fixture
def model(saved, tmp_path):
    return shutil.copytree(saved.parent, tmp_path / "case") / saved.name


def test_attribute_keeps_data_on_stdout_and_names_bad_files(model, suspects, tmp_path):
    (tmp_path / "broken.jpg").write_text("no image")
    result = run("attribute", model, tmp_path / "broken.jpg", suspects)
    table = pd.read_csv(io.StringIO(result.stdout))
    assert result.exit_code == 3 and "broken.jpg" in result.stderr
    assert table.verdict[0] == "error" and "".join(table.nearest[1:]) == "a" * 6 + "b" * 6 + "c" * 6


def test_results_and_models_are_not_overwritten_unasked(model, known, suspects, tmp_path):
    out = tmp_path / "out.jsonl"
    out.write_text("earlier work")
    for command in [
        ("attribute", model, suspects),
        ("fit", known),
        ("enroll", model, "x", suspects),
    ]:
        result = run(*command, "-o", out)
        assert result.exit_code == 1 and "--overwrite" in result.stderr
    assert out.read_text() == "earlier work"
    assert run("attribute", model, suspects, "-o", out, "--overwrite").exit_code == 0
    assert pd.read_json(out, lines=True).nearest.tolist() == load(model).predict(suspects).tolist()


def test_enroll_and_forget(model, tmp_path):
    new = write_toys(tmp_path / "new", ["sana"], 5)
    assert "Enrolled 5 images in sana" in run("enroll", model, "sana", new).stdout
    assert "Nothing added" in run("enroll", model, "sana", new).stdout
    assert "sana" in load(model).classes_
    assert "--fitted" in run("forget", model, "a").stderr
    assert run("forget", model, "sana").stdout == "The classes are now: a, b, c.\n"
    assert run("forget", model, "a", "--fitted").exit_code == 0
    assert list(load(model).classes_) == ["b", "c"]


def test_summary_and_verdicts_say_what_to_expect(model, suspects):
    caveat = load(model).summary().caveat
    assert "does not mean real" in caveat and "at most 5%" in caveat
    assert caveat in run("attribute", model, suspects).stderr
    assert caveat in repr(load(model).attribute(suspects))
    said = run("summary", model).stdout
    assert "Held-out accuracy: 100%, on 108 images" in said and "for the 3 tried" in said


def test_a_group_of_unknowns_can_be_enrolled(model, suspects, tmp_path):
    new = write_toys(tmp_path / "new", ["sana"], 6)
    (new / "sana/000.png").rename(new / "sana/a;-b.png")
    (new / "broken.png").write_text("no image")
    result = run("group", model, suspects, new, "-o", tmp_path / "groups")
    assert result.exit_code == 3 and "Cannot read" in result.stderr
    found = pd.read_csv(io.StringIO(result.stdout))
    assert found.path[found.candidate == 1].str.contains("sana").sum() == 6
    assert "Enrolled 6" in run("enroll", model, "x", tmp_path / "groups/candidate-1.csv").stdout
    assert run("group", model, new / "sana").exit_code == 0


def test_a_manifest_enrols_only_its_own_class_and_no_test_image(model, tmp_path):
    write_toys(tmp_path, "xy", 6)
    rows = [f"{c}/{n:03}.png,{c},{'train' if n < 5 else 'test'}" for c in "xy" for n in range(6)]
    (tmp_path / "both.csv").write_text("\n".join(["path,label,split", *rows]))
    assert "Enrolled 5 images in x" in run("enroll", model, "x", tmp_path / "both.csv").stdout
    assert "none is labelled z" in run("enroll", model, "z", tmp_path / "both.csv").stderr


def test_a_picture_and_its_copy_count_once(model, known, tmp_path):
    for path in sorted(write_toys(tmp_path / "new", "x", 5).glob("*/*")):
        Image.open(path).save(path.with_suffix(".jpg"), quality=95)
    assert "has 5 images and is provisional" in run("enroll", model, "x", tmp_path / "new").stdout
    assert "Nothing added" in run("enroll", model, "x", tmp_path / "new/x/000.jpg").stdout
    Image.open(known / "a/000.png").save(tmp_path / "again.jpg", quality=95)
    assert "a copy of this image as a" in run("attribute", model, tmp_path / "again.jpg").stdout


def test_evidence_gives_no_orders_and_every_file_gets_a_row(model, tmp_path):
    evidence = write_toys(tmp_path / "seized", "ab", 1) / "a"
    (evidence / "manifest.csv").write_text("path\n../b/000.png\n")
    (evidence / "Split.json").write_text("not even JSON")
    (evidence / "report.pdf").write_bytes(b"%PDF-1.7")
    for name in ["...png", ".hidden.png", "a.ppm", "a.tga"]:
        Image.open(evidence / "000.png").save(evidence / name, "PNG" if "png" in name else None)
    result = run("attribute", model, evidence)
    table = pd.read_csv(io.StringIO(result.stdout))
    assert result.exit_code == 0 and table.path.tolist() == sorted(map(str, evidence.iterdir()))
    assert table.nearest.eq("a").sum() == 5 and table.verdict.eq("undetermined").sum() == 3
    assert load(model).attribute(evidence).path.tolist() == table.path.tolist()
    assert set(table.model) == {load(model).identity()} and set(table.error_rate) == {0.05}


def test_output_survives_a_narrow_encoding_and_a_closed_pipe(model, tmp_path):
    (write_toys(tmp_path / "one", "a", 1) / "a/000.png").rename(picture := tmp_path / "图片.png")
    program = [sys.executable, "-c", "from leakattrib.cli import app; app()", "attribute", model]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    with subprocess.Popen([*program, *[picture] * 600], env=narrow, **pipes) as process:
        assert "图片.png" in (process.stdout.readline() + process.stdout.readline()).decode()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_mistakes_get_one_sentence(model, known, suspects, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    out = tmp_path / "new.safetensors"
    for arguments, cause in [
        (["fit", empty, "-o", out], "There are no images"),
        (["fit", write_toys(tmp_path / "one", "a", 2), "-o", out], "at least two classes"),
        (["fit", known / "a", "-o", out], "have no labels"),
        (["fit", tmp_path / "absent", "-o", out], "does not exist"),
        (["fit", known, "-o", tmp_path / "absent/m"], "Cannot write"),
        (["fit", known, "-o", out, "--method", "x"], "There is no method"),
        (["fit", known, "-o", out, "--effort", "x"], "effort must be"),
        (["fit", known, "-o", out, "--encoder", empty], "has no open_clip_config.json"),
        (["attribute", out, suspects], "There is no model file"),
        (["attribute", suspects / "a/000.png", suspects], "not a leakattrib model"),
        (["attribute", model, empty], "There are no images"),
        (["attribute", model, suspects, "-o", tmp_path / "x.txt"], ".csv or .jsonl"),
        (["attribute", model, suspects, "--reject-rate", "5"], "reject_rate must be"),
        (["enroll", model, "unknown", suspects], "which is a verdict"),
    ]:
        result = run(*arguments)
        assert result.exit_code == 1 and result.stdout == "" and not out.exists(), arguments
        assert cause in result.stderr and result.stderr.count("\n") == 1, result.stderr


@pytest.mark.parametrize("method", METHODS)
def test_every_method_runs_by_name(method, tmp_path):
    data, own = write_toys(tmp_path / "data", ["a", "c", "real"], 3), tiny_settings(method)
    outside = [f"--encoder={name}" for name in np.atleast_1d(own.pop("encoder", []))]
    own |= {"epochs": 1} if "epochs" in own else {}
    has_bank = own.pop("bank", None) is not None
    chosen = ["--method", method, *outside, *(f"--set={k}={v}" for k, v in own.items())]
    assert method in options.METHODS
    assert run("fit", data, "-o", tmp_path / "model", *chosen).exit_code == 0
    result = run(
        "attribute", tmp_path / "model", data / "a", *outside, *["--bank", data] * has_bank
    )
    assert pd.read_csv(io.StringIO(result.stdout)).nearest.notna().sum() == 3
    assert "macro AUC" in run("evaluate", data, "--folds", 1, *chosen).stdout


def test_demo_says_what_it_is():
    result = run("demo", "--effort", "fast", "--encoder", tiny_clip())
    assert result.exit_code == 0 and "not for evidence" in result.stdout
    assert result.stdout.count(".jpg") == 36 and "Of 36 held-out images" in result.stdout


def test_help_does_not_import_torch():
    code = "import sys, leakattrib.cli; assert not {'torch', 'pandas'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_killed_run_leaves_no_output_and_resumes(tmp_path):
    tiny("tiles", effort="fast").fit(*toy_images("abc", 10)).save(model := tmp_path / "model")
    many, out = write_toys(tmp_path / "many", "abc", 150, seed=1), tmp_path / "out.csv"
    arguments = ["attribute", model, many, "--encoder", tiny_clip(), "--no-cache", "-o", out]
    command = [sys.executable, "-c", "from leakattrib.cli import app; app()", *map(str, arguments)]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not (tmp_path / "out.csv.partial").exists():
            time.sleep(0.01)
        process.kill()
    assert not out.exists() and "--resume" in run(*arguments).stderr
    assert run(*arguments, "--resume").exit_code == 0
    assert (
        pd.read_csv(out).nearest.tolist() == load(model, encoder=tiny_clip()).predict(many).tolist()
    )
