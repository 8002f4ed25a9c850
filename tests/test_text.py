"""Whatever a file or a class is called, it stays text."""

import csv
import io
import json
import os
import re
import sys

import pandas as pd
import pytest
from conftest import run, tiny, write_toys

from leakattrib import evaluate, load
from leakattrib.testing import tiny_clip
from leakattrib.ui import Workbench, model_plots, style
from leakattrib.ui.reports import write_result

LABELS = ["<img src=x onerror=alert(1)>", "=1+1", "$\\broken{$\x1b[2J"]
NAMES = [
    "=cmd|' C'!A0.png",
    "x;@SUM(1).png",
    '"><script>.png',
    "two\nlines\x1b[2J.png",
    "1\u202fPM.png",
]
if sys.platform == "linux":
    NAMES.append(os.fsdecode(b"latin-\xe9.png"))


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    root = tmp_path_factory.mktemp("case")
    for label in LABELS:
        files = sorted((write_toys(root / "data", [label], 9) / label).iterdir())
        for file, name in zip(files, NAMES, strict=False):
            file.rename(file.with_name(name))
    result = run(
        "fit", root / "data", "-o", root / "model", "--effort=fast", "--encoder", tiny_clip()
    )
    assert result.exit_code == 0 and "\x1b" not in result.stderr
    return root


def inert(page):
    return "&lt;img src=x" in page and not re.search("<script|<img src=x|\x1b", page)


def test_tables_hold_no_formula_and_json_keeps_every_name(case, monkeypatch):
    monkeypatch.chdir(case / "data" / LABELS[1])
    attribute = ["attribute", case / "model", ".", "--encoder", tiny_clip()]
    for name in ("out.csv", "out.jsonl"):
        assert run(*attribute, "-o", case / name).exit_code == 0
    text = (case / "out.csv").read_text("utf-8-sig")
    assert text == run(*attribute).stdout and "1\u202fPM.png" in text and "\x1b" not in text
    for separator in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    assert set(pd.read_csv(io.StringIO(text)).nearest) == {"'=1+1"}
    rows = map(json.loads, (case / "out.jsonl").read_text().splitlines())
    assert {row["path"] for row in rows} >= set(NAMES)


def test_pages_widgets_and_plots_show_names_as_they_are(case):
    model = load(case / "model", encoder=tiny_clip())
    run("attribute", case / "model", case / "data", "--encoder", tiny_clip(), "-o", case / "a.html")
    result = evaluate(case / "data", tiny("tiles", effort="fast"), folds=1, verbose=False)
    write_result(result, case / "b.html")
    bench = Workbench(model, case / "data" / LABELS[0])
    bench.cards[0].why.click()
    for page in [
        (case / "a.html").read_text("utf-8"),
        (case / "b.html").read_text("utf-8"),
        model._repr_mimebundle_()["text/html"],
        model.attribute(case / "data")._repr_html_(),
        "".join(card.face.value for card in bench.cards),
        bench.explanation.value,
    ]:
        assert inert(page) and page.encode()
    ax = model_plots.embedding_map(model, case / "data", style.detached())
    assert style.png(ax) and LABELS[0] in [text.get_text() for text in ax.texts]


def test_no_command_lets_a_name_move_the_cursor(case, tmp_path):
    model, new = [case / "model", "--encoder", tiny_clip()], write_toys(tmp_path, "z", 2)
    (broken := tmp_path / "\x1b[2J.png").touch()
    for arguments, status in [
        (["summary", *model], 0),
        (["enroll", *model, "new\x1b[2J", new / "z", "-o", tmp_path / "m"], 0),
        (["forget", *model, LABELS[0], "--fitted", "-o", tmp_path / "n"], 0),
        (["attribute", *model, broken], 3),
        (["enroll", *model, "new", broken], 1),
    ]:
        result = run(*arguments)
        assert result.exit_code == status and "\\x1b[2J" in result.output, arguments
        assert "\x1b" not in result.output
