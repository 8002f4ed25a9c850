"""Make the sample that ships in leakattrib/sample: python tools/make_sample.py."""

import shutil
from pathlib import Path

import pandas as pd
from PIL import Image
from skimage import data

from leakattrib.baselines.latent_tracer import redrawn
from leakattrib.encoders.runtime import choose_runtime

SAMPLE = Path(__file__).parents[1] / "leakattrib" / "sample"
SIDE = 256
PASSES = 4  # One leaves too faint a trace to learn from nine photographs
AUTOENCODERS = {"sd-vae": "stabilityai/sd-vae-ft-mse", "sdxl-vae": "stabilityai/sdxl-vae"}

# scikit-image's name for each photograph, and the credit and terms that it documents.
PHOTOGRAPHS = {
    "astronaut": ("NASA", "Public domain"),
    "brick": ("CC0Textures (Bricks25)", "CC0"),
    "camera": ("Lav Varshney", "CC0"),
    "chelsea": ("Stefan van der Walt", "CC0"),
    "coffee": ("Rachel Michetti, courtesy of Pikolo Espresso Bar", "CC0"),
    "coins": ("Brooklyn Museum Collection", "No known copyright restrictions"),
    "grass": ("linolafett, on DeviantArt", "CC0"),
    "gravel": ("CC0Textures (Gravel04)", "CC0"),
    "hubble_deep_field": ("NASA", "Public domain"),
    "immunohistochemistry": (
        "Center for Microscopy And Molecular Imaging",
        "No known copyright restrictions",
    ),
    "retina": ("Mikael Häggström, WikiJournal of Medicine 1 (2), 2014", "CC0"),
    "rocket": ("SpaceX", "Public domain"),
}
TEST = list(PHOTOGRAPHS)[::4]


def cut_tiles(name: str) -> list[Image.Image]:
    """The four quarters of a photograph's central square."""
    photograph = Image.fromarray(getattr(data, name)()).convert("RGB")
    # Some were once JPEGs, which would give the real class away. Resampling moves their grid.
    side = 0.94 * min(photograph.size)
    left, top = ((length - side) / 2 for length in photograph.size)
    box = (left, top, left + side, top + side)
    square = photograph.resize((2 * SIDE, 2 * SIDE), Image.Resampling.LANCZOS, box)
    return [square.crop((x, y, x + SIDE, y + SIDE)) for y in (0, SIDE) for x in (0, SIDE)]


def main() -> None:
    """Write the images, their manifest and their credits."""
    shutil.rmtree(SAMPLE, ignore_errors=True)
    tiles = {(name, i): tile for name in PHOTOGRAPHS for i, tile in enumerate(cut_tiles(name))}
    rows, runtime = [], choose_runtime("cpu")
    for label in ["real", *AUTOENCODERS]:
        (SAMPLE / label).mkdir(parents=True)
        for (name, number), tile in tiles.items():
            path = f"{label}/{name}-{number}.jpg"
            for _ in range(PASSES if label in AUTOENCODERS else 0):
                tile = redrawn(AUTOENCODERS[label], tile, runtime)
            tile.save(SAMPLE / path, quality=95, subsampling=0, optimize=True)
            split = "test" if name in TEST else "train"
            rows.append({"path": path, "label": label, "group": name, "split": split})
    pd.DataFrame(rows).to_csv(SAMPLE / "manifest.csv", index=False)

    lines = [f"| {name} | {credit} | {terms} |" for name, (credit, terms) in PHOTOGRAPHS.items()]
    (SAMPLE / "CREDITS.md").write_text(
        "# The sample's photographs\n\n"
        "`real` holds tiles of these photographs, from scikit-image's data, which documents\n"
        "their terms. The other folders hold the same tiles after four passes through\n"
        f"{' and '.join(f'`{name}`' for name in AUTOENCODERS.values())}.\n\n"
        "| Photograph | Credit | Terms |\n|---|---|---|\n" + "\n".join(lines) + "\n",
        encoding="utf-8",
    )


if __name__ == "__main__":
    main()
