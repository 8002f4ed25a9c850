"""Wrong claims and answers at the default rates, beside release 0.3.0.

From an empty cache each part on `wild` takes most of an hour, so only `modern` runs by default.
"""

import io
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from common import folder, measured, parser
from modern import CONDITIONS
from PIL import Image, ImageOps
from release import release

from leakattrib.data.operators import recompress
from leakattrib.data.tables import label_images
from leakattrib.evaluation.claims import claim_figures
from leakattrib.evaluation.cross import cross_collection
from leakattrib.evaluation.results import Result
from leakattrib.evaluation.study import Study
from leakattrib.fetch import catalogue

# The generators that both sets have, and their names in `wild`, which counts fine-tunes in.
IN_WILD = {"flux.1-dev": "flux-1", "flux.1-krea": "flux-1", "juggernaut-xl": "sdxl"}
IN_WILD |= {"sd-3.5-large": "sd-3"}


def counted(study: Study, parts: list[pd.DataFrame]) -> Result:
    """The figures on claims, of predictions with a `role` and a `condition`."""
    return study.result("claims", parts, lambda rows: claim_figures(rows, unseen=0.25), {})


def transfer(study: Study, other: Path, names: dict[str, str]) -> Result:
    """Fit on the whole of one set, and test on another, whose `names` for classes may differ."""
    rows, known = study.read(label_images(other)), set(study.table.label.replace(names))
    roles = np.where(rows.label.isin(known), "known", "unknown")
    found = study.predict(study.fitted(study.table), rows.assign(role=roles, group=rows.collection))
    return counted(
        study, [found.assign(verdict=found.verdict.replace(names), condition="as found")]
    )


def photographs(study: Study, other: Path) -> Result:
    """Large real images, stored just as `modern` is, against a model with no real class."""

    def as_modern(image: Image.Image) -> Image.Image:
        return recompress(ImageOps.fit(image, (1024, 1024), Image.Resampling.LANCZOS), "JPEG", 85)

    rows = study.read(label_images(other).query("label == 'real'")).query("side >= 1024")
    rows = rows.assign(role="unknown", group=rows.collection)
    bases = {"16 classes": study.table.query("stage == 0"), "28 classes": study.table}
    found = [
        study.predict(study.fitted(own), rows, as_modern).assign(condition=name)
        for name, own in bases.items()
    ]
    return counted(study, found)


def small_models(study: Study, draws: int) -> Result:
    """Models of a few classes drawn at random, with all the others unseen."""
    splits, classes, parts = list(study.splits()), sorted(set(study.table.label)), []
    for count in (3, 5, 8):
        for draw in range(draws):
            _, train, test, _ = splits[draw % len(splits)]
            own = np.random.default_rng([count, draw]).permutation(classes)[:count]
            rows = test.assign(role=np.where(test.label.isin(own), "known", "unknown"))
            found = study.predict(study.fitted(train[train.label.isin(own)]), rows)
            parts.append(found.assign(condition=f"{count} classes", group=draw))
    return counted(study, parts)


def main() -> None:
    """Run the benchmark."""

    @cache
    def study(name: str, unseen: float = 0.25, families: bool = False) -> Study:
        table = label_images(getattr(args, name))
        table = table.groupby(["label", "fold"]).head(args.limit or len(table))
        if name == "modern":
            own = pd.read_csv(io.BytesIO(catalogue("modern"))).groupby("label").family.first()
            table = table.assign(family=table.label.map(own) if families else "")
        return Study(table, ["tiles", old], unseen=unseen)

    parts = {
        "modern": lambda: cross_collection(study("modern"), conditions=CONDITIONS, shots=5),
        "modern-all": lambda: cross_collection(study("modern", unseen=0), hold_out=[]),
        "modern-families": lambda: cross_collection(study("modern", 0, families=True), hold_out=[]),
        "small": lambda: small_models(study("modern"), draws=9),
        "modern-on-wild": lambda: transfer(study("modern"), args.wild, IN_WILD),
        "photographs": lambda: photographs(study("modern"), args.wild),
        "wild": lambda: cross_collection(study("wild")),
        "wild-no-real": lambda: cross_collection(study("wild"), hold_out=["real"]),
        "wild-on-more": lambda: transfer(study("wild"), args.more, {}),
    }
    arguments = parser(__doc__, "Images for each class and fold.")
    arguments.add_argument("modern", type=Path, help="From `leakattrib fetch modern`.")
    arguments.add_argument("wild", type=Path, nargs="?", help="From `leakattrib fetch wild`.")
    arguments.add_argument("more", type=Path, nargs="?", help="From `leakattrib fetch wild-more`.")
    arguments.add_argument("--parts", nargs="+", choices=parts, default=["modern"])
    args = arguments.parse_args()
    out = folder(args, "claims")
    old = release(out)
    for name in args.parts:
        print(name, measured(out / f"{name}.json", parts[name]), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
