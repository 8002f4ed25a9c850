"""Every method side by side: accuracy, rejection, enrolment, robustness and time.

By default this is a small trial, of 6 images a class and 1 minute a network. The published table is
`--limit 0 --minutes 10`.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
from common import folder, measured, parser, show, step

from leakattrib import load
from leakattrib.data.tables import label_images
from leakattrib.evaluation.closed import robustness
from leakattrib.evaluation.incremental import incremental
from leakattrib.evaluation.open import open_set
from leakattrib.evaluation.results import Result
from leakattrib.evaluation.study import Study
from leakattrib.registry import METHODS, create

# LatentTracer has a benchmark of its own, and LATTE needs a pipeline: name it in --methods.
USUAL = [name for name in METHODS if name not in ("latenttracer", "latte")]
# Fourteen images a class cannot train a convolutional network.
FEW_SHOT = ["tiles", "aim", "rine", "univfd", "manifpt-sl", "manifpt-ssl", "occ-clip"]


def accuracy(
    table: pd.DataFrame, unseen: Path | None, method: str, settings: dict[str, object], file: Path
) -> Result:
    """Three protocols, which share their fits. One model is kept in `file`, to be timed."""
    model = create(method)
    model.set_params(**{key: settings[key] for key in settings.keys() & model.get_params()})
    study = Study(table, {method: model})
    parts = [robustness(study, ["3 operators"], []), open_set(study, unseen)]
    result = Result.join([*parts, incremental(study, draws=10, new=unseen)])
    [fitted] = study.fitted(next(study.splits()).train)
    fitted.model.save(file)
    history = getattr(fitted.model, "history_", pd.DataFrame())
    cut = "minutes" in model.get_params() and len(history) < model.epochs
    return replace(result, settings=result.settings | {"cut in epoch": cut and len(history)})


def seconds(files: dict[str, Path], paths: list[str], bank: pd.DataFrame) -> pd.DataFrame:
    """Seconds an image for `attribute`, with no cache and the weights loaded."""
    rows = []
    for method, file in files.items():
        own = {"bank": bank} if method.startswith("manifpt") else {}
        model = load(file, cache=False, verbose=False, **own)
        model.attribute(paths[:2])
        start = time.perf_counter()
        model.attribute(paths)
        rows.append({"method": method, "seconds": (time.perf_counter() - start) / len(paths)})
    return pd.DataFrame(rows)


def cells(result: Result) -> dict[str, str]:
    """A method's row."""
    text = result.table().iloc[:, 0].droplevel("protocol")
    last = result.metrics.condition.iloc[-1]
    cut = result.settings["cut in epoch"]
    return {
        "Top-1": text["clean", "top-1"],
        "Macro AUC": text["clean", "macro AUC"].split()[0],
        "Open-set AUROC": text["open", "AUROC"],
        "Caught; known rejected": "; ".join(
            text["open", name].split()[0] for name in ("unknowns caught", "known rejected")
        ),
        "Last stage": text[last, "top-1"],
        "3 operators": text["3 operators", "top-1"],
        "Budget-limited": f"in epoch {cut}" if cut else "",
    }


def board(args: argparse.Namespace, data: Path, unseen: Path | None, methods: list[str]) -> None:
    """Measure and print one set's table."""
    out, table = folder(args, f"leaderboard-{data.name}"), label_images(data)
    part = "split" if "split" in table else "fold"
    table = table.groupby(["label", part]).head(args.limit or 10**9)
    bank = label_images(args.classic).query("label == 'real' and split == 'train'")
    settings = {"minutes": args.minutes, "bank": bank}
    files = {method: out / f"{method}.safetensors" for method in methods}
    rows = {
        method: cells(
            measured(file.with_suffix(".json"), accuracy, table, unseen, method, settings, file)
        )
        for method, file in files.items()
    }
    if args.time:
        paths = table.path.sample(16, random_state=0).tolist()
        times = step(out / f"seconds-{len(files)}.csv", seconds, files, paths, bank)
        for method, value in zip(times.method, times.seconds, strict=True):
            rows[method]["Seconds an image"] = f"{value:.2f}"
    print(f"\n{data.name}\n")
    show(pd.DataFrame(rows).T.to_dict())


def main() -> None:
    """Run the benchmark."""
    arguments = parser(__doc__, "Images for each class and split or fold; 0 for all.")
    arguments.add_argument("classic", type=Path, help="A set with splits and a real class.")
    arguments.add_argument("unseen", type=Path, help="Other generators: to reject, then to enrol.")
    arguments.add_argument("--modern", type=Path, help="A set with folds and stages.")
    arguments.add_argument("--methods", nargs="+", choices=METHODS, default=USUAL)
    arguments.add_argument("--minutes", type=float, default=1, help="For each network.")
    arguments.add_argument("--time", action=argparse.BooleanOptionalAction, default=True)
    arguments.set_defaults(limit=6)
    args = arguments.parse_args()
    board(args, args.classic, args.unseen, args.methods)
    if args.modern and (suited := [name for name in args.methods if name in FEW_SHOT]):
        board(args, args.modern, None, suited)


if __name__ == "__main__":
    main()
