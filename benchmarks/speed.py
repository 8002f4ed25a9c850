"""Time per image and per query, beside the stock libraries in the same run."""

import time
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import open_clip
import pandas as pd
import torch
from common import folder, parser, step
from diffusers import AutoencoderKL
from PIL import Image
from sklearn.neighbors import KernelDensity
from torchvision import transforms

from leakattrib import load, read_dataset
from leakattrib.core.inputs import Features
from leakattrib.encoders.vae import DEFAULT_VAE
from leakattrib.heads.kde import KDE
from leakattrib.proto import ProtoLeakNet
from leakattrib.tiles import TileProto

Runner = Callable[[list[str]], object]


def seconds(work: Callable[[], object]) -> float:
    """How long one call takes."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(paths: list[str], stock: dict[str, Runner], ours: dict[str, Runner]) -> pd.DataFrame:
    """Seconds an image after a warm-up, and speed against the fastest stock path."""
    times = {}
    for name, run in (stock | ours).items():
        run(paths[:1])
        times[name] = seconds(lambda run=run: run(paths)) / len(paths)
    fastest = min(times[name] for name in stock)
    rows = ({"path": name, "seconds": s, "speed-up": fastest / s} for name, s in times.items())
    return pd.DataFrame(rows)


def stock_loops(name: str, prepare: Callable, encode: Callable) -> dict[str, Runner]:
    """The usual fp32 loop from files to features, one image at a time and in eights."""

    @torch.inference_mode()
    def loop(paths: list[str], size: int) -> None:
        for start in range(0, len(paths), size):
            images = (Image.open(path).convert("RGB") for path in paths[start : start + size])
            encode(torch.stack([prepare(image) for image in images]))

    return {f"{name}, batch {n}": lambda paths, n=n: loop(paths, n) for n in (1, 8)}


def vae(paths: list[str]) -> pd.DataFrame:
    """Latents, against stock diffusers."""
    stock = AutoencoderKL.from_pretrained(DEFAULT_VAE)
    resize = transforms.Resize(256, transforms.InterpolationMode.BICUBIC)
    prepare = transforms.Compose([resize, transforms.CenterCrop(256), transforms.ToTensor()])
    models = {p: ProtoLeakNet(device="cpu", precision=p, cache=False) for p in ("auto", "fp32")}
    return race(
        paths,
        stock_loops("diffusers", prepare, lambda x: stock.encode(2 * x - 1).latent_dist.mean),
        {f"ours, precision {p}": model.extract for p, model in models.items()},
    )


def attribute(paths: list[str], table: pd.DataFrame) -> pd.DataFrame:
    """Verdicts from files, against stock open_clip L/14's features alone."""
    stock, _, prepare = open_clip.create_model_and_transforms("ViT-L-14-quickgelu", "openai")
    train = table[table.label.isin(table.label.unique()[:2])].groupby("label").head(5)
    ours = {}
    for effort in ("fast", "balanced", "best"):
        model = TileProto(effort, device="cpu", verbose=False).fit(train)
        ours[f"TileProto, {effort}"] = model.set_params(cache=False).attribute
        if effort == "balanced":
            ours["TileProto, balanced, fp32"] = copy(model).set_params(precision="fp32").attribute
    return race(paths, stock_loops("open_clip L/14", prepare, stock.eval().encode_image), ours)


def enrol(table: pd.DataFrame, count: int) -> pd.DataFrame:
    """Enrolment from features, after a fit on up to 16 other classes."""
    table = table[table.label.isin(table.label.unique()[:17])]
    new = table.label == table.label.iloc[-1]
    model = TileProto(verbose=False).fit(table[~new])
    features, rows = model.extract(table[new]), []
    for size in (1, 5, count):
        # The class's images are repeated under new digests, to reach any size.
        own = features.table.iloc[np.arange(size) % len(features)]
        records = [replace(record, digest=f"{i:064x}") for i, record in enumerate(own.image)]
        support = Features(own.assign(image=records))
        rows.append({"images": size, "seconds": seconds(partial(model.enroll, "new", support))})
        model.forget("new")
    return pd.DataFrame(rows)


def kde(size: int) -> pd.DataFrame:
    """Exact densities in 128 dimensions, against scikit-learn's default and its exact setting."""
    points, queries = np.random.default_rng(0).normal(size=(2, size, 128))
    paths = {
        "scikit-learn, one leaf": KernelDensity(leaf_size=size + 1).fit(points).score_samples,
        "scikit-learn, default": KernelDensity().fit(points).score_samples,
        "ours": lambda x: KDE(torch.from_numpy(points), 1.0)(torch.from_numpy(x)).numpy(),
    }
    scores: list[np.ndarray] = []
    times = [seconds(lambda run=run: scores.append(run(queries))) for run in paths.values()]
    errors = [np.abs(each - scores[0]).max() for each in scores]
    speed = min(times[:2]) / np.array(times)
    return pd.DataFrame({"path": list(paths), "seconds": times, "speed-up": speed, "error": errors})


def labels(model: Path, test: pd.DataFrame) -> pd.DataFrame:
    """How many of a fitted model's labels are the same in fp32 and in bf16."""
    exact, quick = (load(model, precision=p).predict(test) for p in ("fp32", "bf16"))
    return pd.DataFrame([{"images": len(test), "same label": (exact == quick).sum()}])


def main() -> None:
    """Run the benchmark."""
    arguments = parser(
        __doc__, "Images to time (16); 6 times as many for labels, 625 for KDE points."
    )
    arguments.add_argument(
        "data", type=Path, help="Labelled images; the test split, if it has one."
    )
    arguments.add_argument("--model", type=Path, help="A model of that data, for `labels`.")
    parts = ["vae", "attribute", "enrol", "kde", "labels"]
    arguments.add_argument("--parts", nargs="+", choices=parts, default=parts[:4])
    args = arguments.parse_args()
    if "labels" in args.parts and not args.model:
        arguments.error("`labels` needs --model")
    out, count = folder(args, f"speed-{args.data.name}"), args.limit or 16
    table = read_dataset(args.data)
    shuffled = (table[table.split == "test"] if "split" in table else table).sample(
        frac=1, random_state=0
    )
    paths = shuffled.path[:count].tolist()
    work = {
        "vae": lambda: vae(paths),
        "attribute": lambda: attribute(paths, table),
        "enrol": lambda: enrol(table, args.limit or 1000),
        "kde": lambda: kde(625 * count),
        "labels": lambda: labels(args.model, shuffled[: 6 * count]),
    }
    for part in args.parts:
        results = step(out / f"{part}.csv", work[part])
        print(results.to_string(index=False, float_format="{:.3g}".format), end="\n\n")


if __name__ == "__main__":
    main()
