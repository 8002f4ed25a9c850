"""Folders and manifests as people and public data sets lay them out."""

import os
import unicodedata
from pathlib import Path

import pytest
from conftest import run, tiny
from PIL import Image

from leakattrib import InputError, evaluate, read_dataset
from leakattrib.data.tables import each_path, list_images
from leakattrib.testing import toy_images

APART = unicodedata.normalize("NFD", "é")


def tree(root, *names):
    """A different image at each name."""
    for name, image in zip(names, toy_images("a", len(names), 3)[0], strict=True):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(root / name, "PNG")
    return root


def labels(source):
    table = read_dataset(source)
    return dict(zip(table.path.map(lambda path: Path(path).stem), table.label, strict=True))


def sizes(model):
    return {name: model.roster_.size(name) for name in model.classes_}


@pytest.fixture
def model():
    return tiny("univfd", epochs=1, cache=False, trial=False)


def test_clutter_and_links_change_nothing(tmp_path):
    clutter = ["a b/.ipynb_checkpoints/c.png", "__MACOSX/a b/._1.png", "a b/@eaDir/1/thumb.png"]
    root = tree(tmp_path / "set", "a b/1.png", "a b/deep/er/2.PNG", f"caf{APART}/3.png", *clutter)
    for name in [".DS_Store", "a b/1.txt", "a b/1.png.json", "a b/Thumbs.db", "README"]:
        (root / name).write_text("BM is how a bitmap starts")
    (root / "linked").symlink_to(tree(tmp_path / "elsewhere", "4.png"))
    (root / "linked/back").symlink_to(root)
    (root / "a b/up").symlink_to(tmp_path)
    (root / "a b/sibling").symlink_to(root / f"caf{APART}")
    (root / "a b/itself").symlink_to(root / "a b/itself")
    os.mkfifo(root / "a b/pipe.png")
    assert labels(root) == {"1": "a b", "2": "a b", "3": "café", "4": "linked"}
    assert list(each_path(root)) == list_images(root).path.tolist()


def test_evidence_is_never_passed_over_in_silence(tmp_path):
    tree(tmp_path, "attachment", "camera.DNG")
    (tmp_path / "moved.jpg").symlink_to(tmp_path / "gone.jpg")
    with pytest.warns(UserWarning, match="format cannot be read.*camera.DNG"):
        assert [Path(path).name for path in each_path(tmp_path)] == ["attachment", "moved.jpg"]


@pytest.mark.parametrize("pattern", ["{split}/{label}/{n}.png", "{label}/{split}/{n}.png"])
def test_splits_above_or_below_the_classes(pattern, model, tmp_path):
    parts = [(s, label) for s in ("Train", "val", "TEST") for label in "xy"]
    tree(tmp_path, *(pattern.format(split=s, label=c, n=n) for n, (s, c) in enumerate(parts)))
    assert sizes(model.fit(tmp_path)) == {"x": 2, "y": 2}


@pytest.mark.parametrize("pattern", ["{label}/step{k}/0.png", "Step_{k}/{label}/0.png"])
def test_step_folders_are_neither_classes_nor_training_images(pattern, model, tmp_path):
    copies = [pattern.format(label=label, k=k) for label in "xy" for k in (1, 2, 3)]
    assert sizes(model.fit(tree(tmp_path, "x/0.png", "y/0.png", *copies))) == {"x": 1, "y": 1}


@pytest.mark.parametrize(
    ("fake", "real"),
    [
        ("train/ai", "train/nature"),
        ("1_fake", "0_real"),
        ("car/1_fake", "car/0_real"),
        ("Fake", "Real"),
    ],
)
def test_photographs_never_take_their_generators_label(fake, real, model, tmp_path):
    names = [
        f"{label}/{kind}/{label}{n}.png" for label in "xyz" for n, kind in enumerate([fake, real])
    ]
    tree(tmp_path, *names)
    assert labels(tmp_path) == {f"{c}{n}": "real" if n else c for c in "xyz" for n in (0, 1)}
    assert labels(tmp_path / "x")["x1"] == "real"

    model.fit([tmp_path / name for name in names[:4:2]], list("xy"))
    with pytest.raises(InputError, match="folder of photographs"):
        model.enroll("z", tmp_path / "z" / real)
    with pytest.warns(UserWarning, match="photographs.*z1.png"):
        assert model.enroll("z", [tmp_path / "z"]).added == 1
    assert model.enroll("real", tmp_path / "z" / real).added == 1


def test_a_folder_called_real_holds_photographs_only_inside_the_generators(model, tmp_path):
    model.fit(*toy_images("bc", 2))
    with pytest.warns(UserWarning, match="photographs.*1.png"):
        assert model.enroll("x", tree(tmp_path / "real/x", "0.png", "real/1.png")).added == 1


def test_copies_are_not_enrolled_with_their_originals(model, tmp_path):
    model.fit(*toy_images("bc", 2))
    with pytest.warns(UserWarning, match="post-processed copies"):
        assert model.enroll("x", tree(tmp_path, "0.png", "step1/0.png")).added == 1


def test_a_nature_folder_by_itself_is_not_guessed_at(model, tmp_path):
    tree(tmp_path, "flux/nature/0.png", "flux/portraits/1.png", "real/nature/2.png")
    with pytest.raises(InputError, match="flux/nature may hold photographs, or images by flux"):
        model.fit(tmp_path)
    assert len(list_images(tmp_path)) == 3
    with pytest.raises(InputError, match="may hold photographs"):
        model.fit(*toy_images("bc", 2)).enroll("flux", tmp_path / "flux")
    with pytest.raises(InputError, match="may hold photographs"):
        evaluate(toy_images("bc", 6), model, "open", unknown=tmp_path, verbose=False)
    (tmp_path / "flux/nature").rename(tmp_path / "flux/landscapes")
    assert labels(tmp_path) == {"0": "flux", "1": "flux", "2": "real"}


@pytest.mark.parametrize(
    "text",
    [
        "path,label\nx y/é.png,1.10\nx y/2.png,NA\n",
        "\ufeffPath;Label\r\nx y\\é.png;1.10\r\nx y\\2.png;NA\r\n",
        "sep=;\nCase 7, the path so far;;\n;;\n\xa0PATH ; label ;\n"
        " x y/é.png ; 1.10\xa0;\n;;\n./x y/2.png;NA;\n\n",
        'label\tpath\tnotes\r1.10\tx y/é.png\t"two\nlines"\r"NA"\t"x y/2.png"',
    ],
)
def test_a_spreadsheets_manifest_gives_the_clean_result(text, tmp_path):
    (tree(tmp_path, f"x y/{APART}.png", "x y/2.png") / "Manifest.CSV").write_bytes(text.encode())
    assert labels(tmp_path) == labels(tmp_path / "Manifest.CSV") == {APART: "1.10", "2": "NA"}


@pytest.mark.parametrize(
    ("row", "causes"),
    [
        ("3.png,Unknown", ["3.png", "which is a verdict"]),
        ("absent.png,y", ["absent.png", "No such file"]),
        ("3.png,", ["line 4", "the label is empty"]),
        ("3.png,y,z", ["line 4", "more cells than columns"]),
        ("3.png,Y", ["'Y' and 'y'", "spelled alike"]),
    ],
)
def test_a_doubtful_row_is_named_with_its_cause(row, causes, model, tmp_path):
    tree(tmp_path, "1.png", "2.png", "3.png")
    (tmp_path / "list.csv").write_text(f"path,label\n1.png,x\n2.png,y\n{row}\n")
    with pytest.raises(InputError) as caught:
        model.fit(tmp_path / "list.csv")
    assert all(cause in str(caught.value) for cause in causes)


def test_a_workbook_is_named_as_one(tmp_path):
    for name, cause in [("list.xlsx", "or is damaged"), ("list.ods", "save its sheet as CSV")]:
        (tmp_path / name).touch()
        assert cause in run("audit", tmp_path / name).stderr


def test_a_samplers_steps_are_not_post_processing(model, tmp_path):
    tree(tmp_path, *(f"{n}.png" for n in range(4)))
    rows = [f"{n}.png,{'xy'[n % 2]},{step}" for n, step in enumerate([0, 20, 30, 50])]
    (tmp_path / "manifest.csv").write_text("\n".join(["path,label,step", *rows]))
    assert sizes(model.fit(tmp_path)) == {"x": 2, "y": 2} and run("audit", tmp_path).exit_code == 0
