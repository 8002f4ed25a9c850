"""Make the sample that ships in leakattrib/sample: python tools/make_sample.py."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from diffusers import AutoencoderKL
from PIL import Image
from skimage import data

from leakattrib.encoders.runtime import choose_runtime

SAMPLE = Path(__file__).parents[1] / "leakattrib" / "sample"
SIDE = 160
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
    """Four tiles around a photograph's centre, side by side where it is large enough."""
    photograph = Image.fromarray(getattr(data, name)()).convert("RGB")
    # Some were once JPEGs, which would give the real class away. Shrinking erases that.
    size = tuple(round(0.7 * length) for length in photograph.size)
    photograph = photograph.resize(size, Image.Resampling.LANCZOS)
    xs, ys = (
        (max(0, length // 2 - SIDE), min(length - SIDE, length // 2)) for length in photograph.size
    )
    return [photograph.crop((x, y, x + SIDE, y + SIDE)) for y in ys for x in xs]


@torch.no_grad()
def round_trip(vae: AutoencoderKL, tile: Image.Image) -> Image.Image:
    """The tile after encoding and decoding."""
    x = torch.from_numpy(np.array(tile))[None].permute(0, 3, 1, 2) / 127.5 - 1
    decoded = vae(x.to(vae.dtype)).sample[0].float().permute(1, 2, 0)
    return Image.fromarray(((decoded + 1) * 127.5).round().clamp(0, 255).byte().numpy())


def main() -> None:
    """Write the images, their manifest and their credits."""
    shutil.rmtree(SAMPLE, ignore_errors=True)
    tiles = {(name, i): tile for name in PHOTOGRAPHS for i, tile in enumerate(cut_tiles(name))}
    rows = []
    for label in ["real", *AUTOENCODERS]:
        (SAMPLE / label).mkdir(parents=True)
        vae = None
        if label in AUTOENCODERS:
            vae = AutoencoderKL.from_pretrained(
                AUTOENCODERS[label], torch_dtype=choose_runtime("cpu").dtype
            ).to(memory_format=torch.channels_last)
        for (name, number), tile in tiles.items():
            path = f"{label}/{name}-{number}.webp"
            (round_trip(vae, tile) if vae else tile).save(SAMPLE / path, lossless=True, method=6)
            split = "test" if name in TEST else "train"
            rows.append({"path": path, "label": label, "group": name, "split": split})
    pd.DataFrame(rows).to_csv(SAMPLE / "manifest.csv", index=False)

    lines = [f"| {name} | {credit} | {terms} |" for name, (credit, terms) in PHOTOGRAPHS.items()]
    (SAMPLE / "CREDITS.md").write_text(
        "# The sample's photographs\n\n"
        "`real` holds tiles of these photographs, from scikit-image's data, which documents\n"
        "their terms. The other folders hold the same tiles after a pass through\n"
        f"{' and '.join(f'`{name}`' for name in AUTOENCODERS.values())}.\n\n"
        "| Photograph | Credit | Terms |\n|---|---|---|\n" + "\n".join(lines) + "\n",
        encoding="utf-8",
    )


if __name__ == "__main__":
    main()
