"""Closed-set and open-set accuracy on a set with a train and test split and a real class."""

from functools import partial
from pathlib import Path

import pandas as pd
from common import figure, folder, mean, open_set, parser, show, step

from leakattrib import metrics, read_dataset
from leakattrib.registry import create


def measure(method: str, known: pd.DataFrame, unseen: pd.DataFrame, save: Path) -> pd.DataFrame:
    """Fit on the training split, and score the test split and the unseen generators."""
    model = create(method).fit(known[known.split == "train"])
    model.save(save)
    rows = pd.concat([known[known.split == "test"].assign(known=True), unseen.assign(known=False)])
    rows = rows[["path", "label", "group", "known"]].reset_index(drop=True)
    probabilities = pd.DataFrame(model.predict_proba(rows), columns=model.classes_)
    rows["familiarity"] = model.score_samples(rows)
    rows["rejected"] = model.calibration_.reference.p_values(rows.familiarity) <= 0.05
    rows["predicted"] = probabilities.idxmax(axis=1)
    return rows.join(probabilities.add_prefix("p:"))


def report(rows: pd.DataFrame) -> dict[str, str]:
    """One method's column of figures."""
    known, unknown = rows[rows.known], rows[~rows.known]
    columns = list(rows.filter(like="p:"))
    classes = [name.removeprefix("p:") for name in columns]
    return {
        "Top-1": mean(known, known.predicted == known.label),
        "Balanced accuracy": figure(
            known, lambda r: metrics.balanced_accuracy(r.label, r.predicted)
        ),
        "Macro AUC": figure(known, lambda r: metrics.macro_auc(r.label, r[columns], classes)),
        "Open-set AUROC": open_set(rows),
        "EER": open_set(rows, metrics.eer),
        "OVL": open_set(rows, metrics.ovl),
        "FPR@95": open_set(rows, metrics.fpr_at_95),
        "Unknowns caught": mean(unknown, unknown.rejected),
        "Known images rejected": mean(known, known.rejected),
    }


def main() -> None:
    """Run the benchmark."""
    arguments = parser(__doc__, "Images for each class and split.")
    arguments.add_argument("data", type=Path, help="The set of known classes.")
    arguments.add_argument("unseen", type=Path, help="Images of other generators.")
    arguments.add_argument(
        "--methods",
        nargs="+",
        default=["proto", "proto-no-real"],
        help="Method names; with -no-real, the real class is left out.",
    )
    args = arguments.parse_args()
    out = folder(args, args.data.name)
    known = read_dataset(args.data).groupby(["label", "split"]).head(args.limit or 10**9)
    unseen = read_dataset(args.unseen).groupby("label").head(args.limit or 10**9)
    unseen = unseen.assign(group="unseen/" + unseen.path)
    results = {}
    for name in args.methods:
        method = name.removesuffix("-no-real")
        rows = known if method == name else known[known.label != "real"]
        work = partial(measure, method, rows, unseen, out / f"{name}.safetensors")
        results[name] = report(step(out / f"{name}.csv", work))
    show(results)


if __name__ == "__main__":
    main()
