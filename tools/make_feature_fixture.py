"""Write tests/features/: thinned features of real images, and this release's answers on them.

    python tools/make_feature_fixture.py modern/

Run it only when the default method's scores are meant to change.
"""

import sys
from pathlib import Path

from safetensors.torch import save_file
from torch import Tensor

from leakattrib.data.tables import label_images
from leakattrib.tiles import TileProto

TESTS = Path(__file__).parents[1] / "tests"
sys.path.append(str(TESTS))
from test_real_features import FOLDER, answers  # noqa: E402


def thinned(values: Tensor) -> Tensor:
    """At most three tiles, and one feature in 48."""
    return values[:3, ::48].contiguous()


def main() -> None:
    """Write the features of six generators, then the answers."""
    table = label_images(sys.argv[1])
    table = table[table.label.isin(table.label.unique()[:6])]
    records = TileProto(level=False).extract(table).table.image
    tensors = {}
    for row, record in enumerate(records):
        for number, view in enumerate(TileProto()._views(1)):
            values, _, measures = record.views[view]
            tensors[f"{row}/{number}"] = thinned(values)
            if measures is not None:
                tensors[f"{row}/{number}/lattice"] = thinned(measures)
    FOLDER.mkdir(exist_ok=True)
    save_file(tensors, FOLDER / "features.safetensors")
    table[["label", "group", "fold", "sha256"]].to_csv(FOLDER / "images.csv", index=False)
    answers().to_csv(FOLDER / "answers.csv", index=False, float_format="%.5f")


if __name__ == "__main__":
    main()
