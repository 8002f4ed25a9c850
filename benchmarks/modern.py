"""Closed-set, incremental, open-set and robust accuracy on a set with folds and stages."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import folder, mean, open_set, parser, show, step
from unseen_operators import UNSEEN

from leakattrib import read_dataset
from leakattrib.core.estimator import Attributor
from leakattrib.core.files import replacing
from leakattrib.data.images import file_digest, read_image
from leakattrib.data.operators import Degradation
from leakattrib.registry import create

METHODS = {
    "aim": partial(create, "aim"),
    "aim-degraded": partial(create, "aim"),
    "tiles": partial(create, "tiles"),
    "fast": partial(create, "tiles", effort="fast"),
    "best": partial(create, "tiles", effort="best"),
}
CONDITIONS = {
    "3 operators": Degradation(3, seed=100),
    "3 unseen operators": Degradation(3, seed=100, operators=UNSEEN),
}
TRAINING_COPIES = {f"training copy {seed}": Degradation(3, seed) for seed in (1, 2)}
DRAWS = {1: 3, 2: 3, 5: 10, 10: 3}  # Of the support, for each number of shots


def degraded(table: pd.DataFrame, name: str, out: Path) -> pd.DataFrame:
    """The table with each image replaced by a losslessly saved degraded copy."""
    if name == "clean":
        return table
    (out / name).mkdir(exist_ok=True)

    def copy(path: str) -> str:
        target = out / name / f"{file_digest(path)}.bmp"
        if not target.exists():
            with replacing(target) as draft:
                (CONDITIONS | TRAINING_COPIES)[name](read_image(path)).save(draft, "BMP")
        return str(target)

    with ThreadPoolExecutor() as pool:
        return table.assign(path=list(pool.map(copy, table.path)))


def fitted(method: str, train: pd.DataFrame, out: Path) -> Attributor:
    """A model of the training rows, and for aim-degraded of their copies too."""
    if method == "aim-degraded":
        train = pd.concat([train, *(degraded(train, name, out) for name in TRAINING_COPIES)])
    return METHODS[method](verbose=False).fit(train)


def judged(model: Attributor, test: pd.DataFrame) -> pd.DataFrame:
    """Each test row with whether it was named rightly, and whether it was rejected."""
    verdicts = model.attribute(test)
    return test[["label", "group", "stage"]].assign(
        right=verdicts.nearest.to_numpy() == test.label,
        rejected=(verdicts.verdict == "unknown").to_numpy(),
    )


def closed(method: str, train: pd.DataFrame, test: pd.DataFrame, out: Path) -> pd.DataFrame:
    """Fit on all classes, and test clean and after post-processing."""
    model = fitted(method, train, out)
    conditions = ["clean"] if method in ("fast", "best") else ["clean", *CONDITIONS]
    return pd.concat(
        judged(model, degraded(test, name, out)).assign(condition=name) for name in conditions
    )


def staged(method: str, train: pd.DataFrame, test: pd.DataFrame, out: Path) -> pd.DataFrame:
    """Fit on stage 0, test the open set (0 shots), then enrol every later stage."""
    model = fitted(method, train[train.stage == 0], out)
    parts = [judged(model, test).assign(shots=0, familiarity=model.score_samples(test))]
    later = train[train.stage > 0].sort_values("stage", kind="stable").groupby("label", sort=False)
    for shots, draws in DRAWS.items():
        for draw in range(draws):
            rng = np.random.default_rng([shots, draw])
            for name, own in later:
                model.enroll(name, own.iloc[rng.permutation(len(own))[:shots]])
            rows = judged(model, test).assign(shots=shots)
            if method == "aim":  # the paper's own rule, with no correction for shots
                rows["right_raw"] = model.classes_[model.raw_scores(test).argmax(1)] == test.label
            parts.append(rows)
            for name, _ in later:
                model.forget(name)
    return pd.concat(parts)


def closed_report(rows: pd.DataFrame) -> dict[str, str]:
    """Figures from `closed`."""
    parts = rows.groupby("condition", sort=False)
    figures = {f"Top-1, {name}": mean(part, part.right) for name, part in parts}
    return figures | {f"Known rejected, {name}": mean(part, part.rejected) for name, part in parts}


def staged_report(rows: pd.DataFrame) -> dict[str, str]:
    """Figures from `staged`. AIM is scored by whichever of its two rules does better."""
    before = rows[rows.shots == 0].assign(known=lambda part: part.stage == 0)
    known, unknown = before[before.known], before[~before.known]
    figures = {
        "Open-set AUROC": open_set(before),
        "Unknowns caught": mean(unknown, unknown.rejected),
        "Known rejected, stage 0": mean(known, known.rejected),
    }
    for shots, part in rows[rows.shots > 0].groupby("shots"):
        right = part[part.filter(like="right").astype(float).mean().idxmax()].astype(float)
        new = part.stage > 0
        base_share, new_share = right[~new].mean(), right[new].mean()
        figures |= {
            f"{shots}-shot, all": mean(part, right),
            f"{shots}-shot, base": mean(part[~new], right[~new]),
            f"{shots}-shot, new": mean(part[new], right[new]),
            f"{shots}-shot, harmonic mean": f"{200 / (1 / base_share + 1 / new_share):.1f}",
            f"{shots}-shot, new rejected": mean(part[new], part.rejected[new]),
        }
    return figures


def main() -> None:
    """Run the benchmark."""
    arguments = parser(__doc__, "Classes for each stage (at least 2).")
    arguments.add_argument("data", type=Path, help="A set with `fold` and `stage` columns.")
    arguments.add_argument("--methods", nargs="+", choices=METHODS, default=["aim", "tiles"])
    args = arguments.parse_args()
    out = folder(args, args.data.name)
    table = read_dataset(args.data)
    classes = table.drop_duplicates("label").groupby("stage").head(args.limit or 10**9).label
    table = table[table.label.isin(classes)]

    results: dict[str, dict[str, str]] = {method: {} for method in args.methods}
    for protocol, report in [(closed, closed_report), (staged, staged_report)]:
        for method in args.methods:
            if protocol is staged and method not in ("aim", "tiles"):
                continue
            parts = []
            for fold, test in table.groupby("fold"):
                file = out / f"{method}-{protocol.__name__}-{fold}.csv"
                parts.append(step(file, protocol, method, table[table.fold != fold], test, out))
            results[method] |= report(pd.concat(parts, ignore_index=True))
    show(results)


if __name__ == "__main__":
    main()
