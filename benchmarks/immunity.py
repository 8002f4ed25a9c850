"""Top-1 when half the classes are stored another way, and the ways are swapped at test time."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from common import folder, measured, parser
from PIL import Image

from leakattrib.data.images import file_digest, read_image, seed_from
from leakattrib.data.tables import label_images
from leakattrib.evaluation.closed import closed_figures
from leakattrib.evaluation.results import Result
from leakattrib.evaluation.study import Study
from leakattrib.outputs import replacing
from leakattrib.tiles import TileProto

WAYS: dict[str, Callable[[Image.Image, Path], None]] = {
    "png": lambda image, file: image.save(file, "PNG", compress_level=1),
    "jpeg": lambda image, file: image.save(file, "JPEG", quality=75),
    "512": lambda image, file: image.resize((512, 512), Image.Resampling.LANCZOS).save(
        file, "PNG", compress_level=1
    ),
}


def stored(table: pd.DataFrame, way: str, out: Path) -> pd.Series:
    """The path of each image's copy, saved in that way."""
    (out / way).mkdir(exist_ok=True)
    files = table.path.map(lambda path: out / way / file_digest(path))
    for path, file in zip(table.path, files, strict=True):
        if not file.exists():
            with replacing(file) as draft:
                WAYS[way](read_image(path), draft)
    return files.map(str)


def swapped(table: pd.DataFrame, way: str, out: Path) -> Result:
    """The control, in which the ways are mixed at random, then the swap."""
    plain, other = (stored(table, each, out) for each in ("png", way))
    half = table.label.isin(sorted(set(table.label))[::2])
    chance = table.path.map(lambda path: seed_from(file_digest(path)) % 2 == 1)
    parts = []
    for name, in_training, in_test, level in [
        ("control", chance, chance, True),
        ("swapped", half, ~half, True),
        ("swapped, level=False", half, ~half, False),
    ]:
        study = Study(
            table.assign(path=plain.mask(in_training, other)), {name: TileProto(level=level)}
        )
        for _, train, test, _ in study.splits():
            test = test.assign(path=plain.mask(in_test, other)[test.index])
            parts.append(study.predict(study.fitted(train), test).assign(condition=way))
    return study.result("immunity", parts, closed_figures, {})


def main() -> None:
    """Run the benchmark."""
    arguments = parser(__doc__, "Classes.")
    arguments.add_argument("data", type=Path, help="A set of 1024 px images with a `fold` column.")
    arguments.add_argument("--way", choices=["jpeg", "512"], default="jpeg")
    args = arguments.parse_args()
    out, table = folder(args, "immunity"), label_images(args.data)
    table = table[table.label.isin(table.label.unique()[: args.limit])].reset_index(drop=True)
    result = measured(out / f"{args.way}.json", partial(swapped, table, args.way, out))
    print(result.table().xs("top-1", level="metric").T.to_string())
    print("\nLess the control:\n", result.differences.query("metric == 'top-1'").to_string())


if __name__ == "__main__":
    main()
