"""LatentTracer on a few small crops that the Stable Diffusion and SDXL decoders have drawn."""

import time

import pandas as pd
from common import folder, parser, show, step
from PIL import Image

from leakattrib.baselines.latent_tracer import GridCrop, LatentTracer, redrawn
from leakattrib.data.images import read_image
from leakattrib.data.operators import recompress
from leakattrib.data.tables import label_images
from leakattrib.demo import sample_folder
from leakattrib.encoders.runtime import choose_runtime

TRACER = LatentTracer(cache=False, verbose=False)


def traced(image: Image.Image) -> pd.DataFrame:
    """One image's loss under each candidate, and the seconds that took."""
    start = time.perf_counter()
    return TRACER.losses(image).assign(seconds=time.perf_counter() - start)


def main() -> None:
    """Run the benchmark."""
    arguments = parser(__doc__, "Photographs of the sample: 3 by default, and at most 12.")
    args = arguments.parse_args()
    out, rows = folder(args, "latent-tracer"), {}
    photographs = (
        label_images(sample_folder()).query("label == 'real'").groupby("group").path.first()
    )
    for name, path in photographs[: args.limit or 3].items():
        crop = Image.fromarray(GridCrop(TRACER.size)(read_image(path)).pixels[0])
        for number, maker in enumerate(TRACER.encoder):
            drawn = redrawn(maker, crop, choose_runtime())
            for stored, image in {"PNG": drawn, "JPEG 90": recompress(drawn, "JPEG", 90)}.items():
                found = step(out / f"{name}-{number}-{stored}.csv", traced, image).iloc[0]
                losses = found.drop("seconds")
                cells = {own: f"{loss:.2e}" for own, loss in losses.items()}
                cells["Right"] = "yes" if losses.idxmin() == maker else "no"
                rows[f"{name}, by {maker}, {stored}"] = cells | {"Seconds": f"{found.seconds:.0f}"}
    show(pd.DataFrame(rows).T.to_dict())


if __name__ == "__main__":
    main()
