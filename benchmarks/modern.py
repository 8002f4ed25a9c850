"""The default method beside AIM + TEEN, on a set with folds and stages."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd
from common import folder, measured, parser
from unseen_operators import UNSEEN

from leakattrib.data.images import read_image
from leakattrib.data.operators import Degradation
from leakattrib.data.tables import label_images
from leakattrib.evaluation import papers
from leakattrib.evaluation.closed import closed_set, robustness, treatments
from leakattrib.evaluation.contenders import Contender
from leakattrib.evaluation.incremental import incremental
from leakattrib.evaluation.open import grouping, open_set
from leakattrib.evaluation.study import Study
from leakattrib.registry import create

CONDITIONS = {
    "3 operators": treatments()["3 operators"],
    "3 unseen operators": Degradation(3, seed=100, operators=UNSEEN),
}
USUAL = ["robust", "open", "grouping", "incremental"]


@dataclass(frozen=True)
class WithCopies(Contender):
    """A method fitted on two degraded copies of each image too."""

    def fitted(self, rows: pd.DataFrame) -> Self:
        """Fit on the rows and their copies."""
        copies = [
            rows.assign(image=[Degradation(3, seed)(read_image(path)) for path in rows.path])
            for seed in (1, 2)
        ]
        return super().fitted(pd.concat([rows, *copies]))


def main() -> None:
    """Run the benchmark."""
    parts = {
        "robust": lambda: robustness(study, CONDITIONS, sweep=[]),
        "open": lambda: open_set(study),
        "grouping": lambda: grouping(study),
        "incremental": lambda: incremental(study, shots=5, draws=10),
        "shots": lambda: incremental(study, shots=[1, 2, 10], draws=3),
        "sweep": lambda: robustness(study, conditions=[], sweep=list(treatments())),
        "efforts": lambda: closed_set(
            study.using({effort: create("tiles", effort=effort) for effort in ("fast", "best")})
        ),
        "copies": lambda: robustness(study.using(WithCopies("aim", create("aim"))), CONDITIONS, []),
        "backbones": lambda: papers.backbones(study, draws=3, encoders=["ViT-B-32"]),
        "composition": lambda: papers.composition(study, draws=2),
    }
    arguments = parser(__doc__, "Classes for each stage (at least 2).")
    arguments.add_argument("data", type=Path, help="A set with `fold` and `stage` columns.")
    arguments.add_argument("--parts", nargs="*", choices=parts, default=USUAL)
    args = arguments.parse_args()
    out, table = folder(args, args.data.name), label_images(args.data)
    classes = table.drop_duplicates("label").groupby("stage").head(args.limit or 10**9).label
    study = Study(table[table.label.isin(classes)], ["tiles", "aim"])

    for name in args.parts:
        print(measured(out / f"{name}.json", parts[name]), end="\n\n")


if __name__ == "__main__":
    main()
