"""The three methods on a set with a train and test split and a real class."""

from functools import partial
from pathlib import Path

from common import folder, measured, parser

from leakattrib.data.tables import label_images
from leakattrib.evaluation import papers
from leakattrib.evaluation.closed import closed_figures, closed_set
from leakattrib.evaluation.clusters import clusters
from leakattrib.evaluation.open import open_set
from leakattrib.evaluation.results import Result
from leakattrib.evaluation.study import Study

USUAL = ["closed", "open"]


def rare(study: Study, shots: int) -> Result:
    """Each class in turn cut to a few training images. Only that class is tested."""
    _, train, test, _ = next(study.splits())
    parts = []
    for name, own in train.groupby("label"):
        fitted = study.fitted(train.drop(own.sort_values("digest").index[shots:]))
        parts.append(study.predict(fitted, test[test.label == name]).assign(condition="rare"))
    return study.result("rare", parts, closed_figures, {"shots": shots})


def main() -> None:
    """Run the benchmark."""

    def ablation(name: str) -> Result:
        return papers.ablations(study, args.unseen, [name])

    parts = {
        "closed": lambda: closed_set(study),
        "open": lambda: open_set(study, args.unseen),
        "no-real": lambda: open_set(study.using(["tiles", "aim"]), args.unseen, hold_out=["real"]),
        "clusters": lambda: clusters(study.using(["tiles", "proto"]), conditions=[]),
        "scorers": lambda: papers.scorers(study.using("proto"), args.unseen),
        "rare": lambda: rare(study.using("tiles"), shots=1),
    }
    parts |= {name: partial(ablation, name) for name in papers.ABLATIONS}
    arguments = parser(__doc__, "Images for each class and split.")
    arguments.add_argument("data", type=Path, help="The set of known classes.")
    arguments.add_argument("unseen", type=Path, help="Images of other generators.")
    arguments.add_argument("--parts", nargs="+", choices=parts, default=USUAL)
    args = arguments.parse_args()
    out = folder(args, args.data.name)
    table = label_images(args.data).groupby(["label", "split"]).head(args.limit or 10**9)
    study = Study(table, ["tiles", "aim", "proto"])
    for name in args.parts:
        print(measured(out / f"{name}.json", parts[name]), end="\n\n")


if __name__ == "__main__":
    main()
