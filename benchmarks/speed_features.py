"""The cache, the remaining Python calls, and the widgets. Run it through speed.py."""

import statistics
import tempfile
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from speed_encoders import Figures, halves, saved_model, seconds

from leakattrib import audit, evaluate, load
from leakattrib.leak import measure_leak
from leakattrib.tiles import TileProto
from leakattrib.ui import LeakExplorer, Workbench
from leakattrib.ui.reports import write_result, write_verdicts


def cache(name: str, args: Namespace) -> Figures:
    """A fit and an evaluation from an empty cache, then again."""
    train, test = halves(args)
    table = pd.concat([train.assign(split="train"), test.assign(split="test")]).drop(columns="fold")
    table = table[table.label.isin(table.label.unique()[: max(2, args.count // 2)])]
    train = table[table.split == "train"]
    with tempfile.TemporaryDirectory() as empty:
        model = TileProto(device=args.device, cache=empty, verbose=False)
        first, again = seconds(model.fit, train), seconds(model.fit, train)
        # The first evaluation would have had to encode the training images too.
        tested, retested = (
            seconds(lambda: evaluate(table, model, verbose=False)) for _ in range(2)
        )
    return {
        f"fit, {len(train)} images": first,
        "fit again": again,
        f"evaluate, {len(table)} images": first - again + tested,
        "evaluate again": retested,
    }


def features(name: str, args: Namespace) -> Figures:
    """Each remaining call, once its features are cached."""
    train, test = halves(args)
    test = test[: 16 * args.count]
    model = load(saved_model(args, "balanced"), device=args.device, verbose=False)
    model.locate(train)
    verdicts, folder = model.attribute(test), Path(tempfile.mkdtemp())
    five = test[test.label == test.label.iloc[0]][:5]
    model.extract(five)
    Image.open(test.path.iloc[0]).resize((6000, 4000)).save(large := folder / "large.jpg")
    cold = load(saved_model(args, "balanced"), device=args.device, verbose=False, cache=False)
    cold.explain(test.path.iloc[1])
    found = {
        f"attribute, {len(test)} images": seconds(model.attribute, test),
        "attribute, one image of 24 megapixels, not cached": seconds(cold.attribute, large),
        "explain, not cached": seconds(cold.explain, test.path.iloc[0]),
        "group_unknowns": seconds(model.group_unknowns, test),
        "the case report": seconds(write_verdicts, model, verdicts, folder / "case.html"),
        "save": seconds(model.save, folder / "model"),
        "load": seconds(load, folder / "model"),
        "enroll, 5 images": seconds(model.enroll, "new", five),
        "audit": seconds(audit, test),
        "measure_leak, pixels": seconds(lambda: measure_leak(test, verbose=False)),
    }
    rows = pd.concat([train, test])
    rows = rows[rows.label.isin(model.classes_)]
    results = []
    found["evaluate, one fold"] = seconds(
        lambda: results.append(evaluate(rows, folds=1, verbose=False))
    )
    return found | {"the evaluation report": seconds(write_result, results[0], folder / "run.html")}


def _explorer(args: Namespace) -> Figures:
    explorer = LeakExplorer(measure_leak(halves(args)[1][: 16 * args.count], verbose=False))
    changes = {"timestep": range(100, 600, 100), "schedule": ["linear", "cosine", "sd"]}
    changes["generator"] = explorer.generator.options[1:6]
    return {
        f"explorer: {name}": statistics.median(
            seconds(setattr, getattr(explorer, name), "value", v) for v in values
        )
        for name, values in changes.items()
    }


def widgets(name: str, args: Namespace) -> Figures:
    """The kernel's time for each control: the median of a few uses. The case repeats its images."""
    if name == "explorer":
        return _explorer(args)
    (train, test), count = halves(args), 5000 * args.count // 12
    model = load(saved_model(args, "balanced"), device=args.device, verbose=False)
    bench = Workbench(model, test, train)
    case, rows = bench.case, [n % len(test) for n in range(count)]
    case.seen = replace(case.seen.take(np.array(rows)), paths=[f"{n}.jpg" for n in range(count)])
    case.thumbnails, case._stamps = (
        [own[n] for n in rows] for own in (case.thumbnails, case._stamps)
    )
    case.set_rate(0.05)

    def median(action, values) -> float:
        found = statistics.median(seconds(action, value) for value in values)
        assert not bench.status.failed, bench.status.text
        return found

    def setting(control):
        return lambda value: setattr(control, "value", value)

    def click(text: str) -> None:
        bench.buttons[text].click()

    found = {
        "rejection rate": median(setting(bench.rate), [0.1, 0.2, 0.3, 0.02, 0.05]),
        "next page": median(click, ["Next"] * 5),
        "why": median(lambda card: card.why.click(), bench.cards[:7]),
        "select all": median(click, ["Select all that match", "Select none"] * 2),
        "search": median(setting(bench.search), ["1", "12", ""]),
        "filter": median(
            setting(bench.filter), [value for _, value in bench.filter.options[3::-1]]
        ),
        "group unknowns": median(click, ["Group unknowns"]),
    }
    five = [n for n, label in enumerate(test.label) if label == test.label.iloc[0]][:5]
    model.extract(test.iloc[five])
    bench.selected.update(five)
    bench.name.value = "new"
    found |= {"enrol": median(click, ["Enrol selected"]), "undo": median(click, ["Undo"])}
    return {f"workbench, {count} images: {control}": time for control, time in found.items()}
