"""From files to features or verdicts, against the stock libraries. Run it through speed.py."""

import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import torch
from PIL import Image

from leakattrib import load
from leakattrib.data.tables import label_images
from leakattrib.encoders.vae import DEFAULT_VAE
from leakattrib.registry import create

Figures = dict[str, float]
PER_IMAGE = "seconds an image"


def seconds(work: Callable[..., object], *args: object) -> float:
    """How long one call takes."""
    start = time.perf_counter()
    work(*args)
    return time.perf_counter() - start


def halves(args: Namespace) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training rows of the first fold, and its test rows in a random order."""
    table = label_images(args.data)
    return table[table.fold != 0], table[table.fold == 0].sample(frac=1, random_state=0)


def images(args: Namespace) -> list[str]:
    """The files to time."""
    return pd.concat(halves(args)[::-1]).path[: args.count].tolist()


def saved_model(args: Namespace, name: str) -> Path:
    """A model of the first fold, for an effort or for aim. Only the default knows every class."""
    if not (file := args.work / f"{name}.safetensors").exists():
        train = halves(args)[0]
        if name in ("fast", "best") or args.limit:
            train = train[train.label.isin(train.label.unique()[:3])]
        model = create("aim", trial=False) if name == "aim" else create("tiles", effort=name)
        model.set_params(verbose=False).fit(train).save(file)
    return file


def timed(run: Callable[[list[str]], object], args: Namespace) -> Figures:
    """The time after a warm-up."""
    files = images(args)
    run(files[:1])
    return {PER_IMAGE: seconds(run, files) / len(files)}


def stock(name: str, prepare: Callable, encode: Callable, args: Namespace) -> Figures:
    """The usual loop, at the faster of two batch sizes; under autocast if the name says bf16."""

    def loop(paths: list[str], size: int) -> None:
        kind = torch.device(args.device).type
        with torch.no_grad(), torch.autocast(kind, torch.bfloat16, "bf16" in name):
            for start in range(0, len(paths), size):
                batch = [prepare(Image.open(p).convert("RGB")) for p in paths[start : start + size]]
                encode(torch.stack(batch).to(args.device)).cpu()

    sizes = (1, 6) if args.device == "cpu" else (16, 64)
    return {
        PER_IMAGE: min(timed(lambda paths, n=n: loop(paths, n), args)[PER_IMAGE] for n in sizes)
    }


def machine(name: str, args: Namespace) -> dict[str, object]:
    """Our settings for a case: no cache, and float32 if its name says so."""
    precision = "fp32" if name == "fp32" else "auto"
    return {"device": args.device, "precision": precision, "cache": False, "verbose": False}


def stock_clip(args: Namespace) -> tuple[torch.nn.Module, Callable]:
    """open_clip's L/14 and its preprocessing."""
    import open_clip

    model, _, prepare = open_clip.create_model_and_transforms("ViT-L-14-quickgelu", "openai")
    return model.eval().to(args.device), prepare


def attribute(name: str, args: Namespace) -> Figures:
    """Our verdicts, against stock L/14's features alone."""
    if name.startswith("stock"):
        model, prepare = stock_clip(args)
        return stock(name, prepare, model.encode_image, args)
    file = saved_model(args, "balanced" if name == "fp32" else name)
    return timed(load(file, **machine(name, args)).attribute, args)


def features(method: str, name: str, args: Namespace) -> Figures:
    """Our one extraction loop, for a method's encoder and views."""
    model = create(method, **machine(name, args))
    return timed(lambda paths: list(model._records(paths, model._views(), query=True)), args)


def vae(name: str, args: Namespace) -> Figures:
    """Latents, against stock diffusers."""
    if not name.startswith("stock"):
        return features("proto", name, args)
    from diffusers import AutoencoderKL
    from torchvision import transforms

    model = AutoencoderKL.from_pretrained(DEFAULT_VAE).to(args.device)
    resize = transforms.Resize(256, transforms.InterpolationMode.BICUBIC)
    prepare = transforms.Compose([resize, transforms.CenterCrop(256), transforms.ToTensor()])
    return stock(name, prepare, lambda x: model.encode(2 * x - 1).latent_dist.mean, args)


def tokens(name: str, args: Namespace) -> Figures:
    """The class token of every block, against stock open_clip with hooks."""
    if not name.startswith("stock"):
        return features("aim", name, args)
    (model, prepare), found = stock_clip(args), []
    for block in model.visual.transformer.resblocks:
        block.register_forward_hook(lambda _, __, out: found.append(out[:, 0]))

    def encode(batch: torch.Tensor) -> torch.Tensor:
        found.clear()
        model.encode_image(batch)
        return torch.stack(found, 1)

    return stock(name, prepare, encode, args)


def agreement(name: str, args: Namespace) -> Figures:
    """One fitted model's verdicts in float32 on the CPU, and as this device gives them."""
    file, test = (
        saved_model(args, "balanced" if name == "tiles" else name),
        halves(args)[1][: 5 * args.count],
    )
    exact = load(file, device="cpu", precision="fp32", verbose=False).attribute(test)
    quick = load(file, **machine(name, args)).attribute(test)
    return {
        f"{name}: images": len(test),
        f"{name}: same nearest class": int((exact.nearest == quick.nearest).sum()),
        f"{name}: same verdict": int((exact.verdict == quick.verdict).sum()),
        f"{name}: right in float32": int((exact.nearest == test.label.to_numpy()).sum()),
        f"{name}: right here": int((quick.nearest == test.label.to_numpy()).sum()),
    }
