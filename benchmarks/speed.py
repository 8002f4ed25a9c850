"""Every path's time and peak memory, beside its alternative in the same run.

Each case runs in a process of its own. Run it on a quiet machine.
"""

import argparse
import json
import subprocess
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import pandas as pd
from common import folder, parser, step

# Each part's module and cases. A case's figures are set against those of the part's first case.
PARTS = {
    "attribute": ("speed_encoders", ["stock", "stock bf16", "balanced", "fp32", "fast", "best"]),
    "vae": ("speed_encoders", ["stock", "stock bf16", "ours", "fp32"]),
    "tokens": ("speed_encoders", ["stock", "stock bf16", "ours", "fp32"]),
    "agreement": ("speed_encoders", ["tiles", "aim"]),
    "cache": ("speed_features", ["fit"]),
    "features": ("speed_features", ["python"]),
    "widgets": ("speed_features", ["workbench", "explorer"]),
    "kde": ("speed_scale", ["scikit-learn", "ours"]),
    "scale": ("speed_scale", ["small", "large"]),
}
STOCK_SCRIPT = """
import sys, torch, open_clip
from PIL import Image
model, _, prepare = open_clip.create_model_and_transforms(sys.argv[1] + "-quickgelu", "openai")
with torch.inference_mode():
    model.eval().encode_image(prepare(Image.open(sys.argv[2]))[None])
"""


# A child starts with its parent's peak memory, so a small process of its own starts each command.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def process(*command: object) -> tuple[float, float, list[str]]:
    """Run a command, and give its seconds, its peak memory in GB and its lines of output."""
    whole = [sys.executable, "-c", LAUNCHER, *map(str, command)]
    *lines, last = subprocess.check_output(whole, text=True).splitlines()
    seconds, peak = map(float, last.split())
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9, lines


def case(part: str, name: str, args: argparse.Namespace) -> pd.DataFrame:
    """One case's figures, from a process of its own."""
    *_, memory, output = process(sys.executable, *sys.argv, "--case", part, name)
    rows = json.loads(output[-1]).items()
    return pd.DataFrame({"case": name, "what": w, "value": v, "peak GB": memory} for w, v in rows)


def commands(args: argparse.Namespace) -> pd.DataFrame:
    """The command line from a cold start, with the weights on disk: the faster of two runs."""
    from speed_encoders import images, saved_model

    model, files = saved_model(args, "balanced"), images(args)
    python, cli = [sys.executable, "-c"], [Path(sys.executable).with_name("leakattrib")]
    attribute = [*cli, "attribute", model, "--no-cache", "--device", args.device]
    runs = {
        "stock open_clip L/14, one image": [*python, STOCK_SCRIPT, "ViT-L-14", files[0]],
        "stock open_clip B/16, one image": [*python, STOCK_SCRIPT, "ViT-B-16", files[0]],
        "attribute, one image": [*attribute, files[0]],
        f"attribute, {len(files)} images": [*attribute, *files],
        "import leakattrib": [*python, "import leakattrib"],
        "--help": [*cli, "--help"],
        "summary": [*cli, "summary", model],
        "enroll, cached": [
            *cli,
            "enroll",
            model,
            "new",
            *files[:5],
            "-o",
            args.work / "e",
            "--overwrite",
        ],
        "audit": [*cli, "audit", args.data],
    }
    best = {name: min(process(*run)[:2] for _ in range(2)) for name, run in runs.items()}
    return pd.DataFrame(
        {"case": name, "what": "seconds", "value": seconds, "peak GB": memory}
        for name, (seconds, memory) in best.items()
    )


def streaming(args: argparse.Namespace) -> pd.DataFrame:
    """`attribute -o` on a short and a long manifest, which repeat a few cached files."""
    from speed_encoders import images, saved_model

    model, files, rows = saved_model(args, "balanced"), images(args), []
    cli = [
        Path(sys.executable).with_name("leakattrib"),
        "attribute",
        "--device",
        args.device,
        model,
    ]
    process(*cli, *files)
    for count in (1000, 2500 * args.count):
        paths = [Path(files[n % len(files)]).resolve() for n in range(count)]
        pd.DataFrame({"path": paths}).to_csv(manifest := args.work / "list.csv", index=False)
        seconds, memory, _ = process(*cli, manifest, "-o", args.work / "out.csv", "--overwrite")
        rows.append({"case": count, "what": "seconds", "value": seconds, "peak GB": memory})
    return pd.DataFrame(rows)


def main() -> None:
    """Run the benchmark."""
    outside = {"commands": commands, "streaming": streaming}
    arguments = parser(__doc__, "Images to time (12). Every other size is in proportion.")
    arguments.add_argument("data", type=Path, help="The `modern` set.")
    arguments.add_argument(
        "--parts", nargs="+", choices=[*outside, *PARTS], default=[*outside, *PARTS]
    )
    arguments.add_argument("--device", default="cpu", help="With cuda, try --limit 500.")
    arguments.add_argument("--case", nargs=2, help=argparse.SUPPRESS)
    args = arguments.parse_args()
    args.work, args.count = folder(args, f"speed-{args.device}"), args.limit or 12
    if args.case:
        part, name = args.case
        print(json.dumps(getattr(import_module(PARTS[part][0]), part)(name, args)))
        return

    for part in args.parts:
        work = (
            {name: partial(case, part, name) for name in PARTS[part][1]}
            if part in PARTS
            else {"all": outside[part]}
        )
        table = pd.concat(
            step(args.work / f"{part}-{name}.csv", run, args) for name, run in work.items()
        )
        if table.what.duplicated().any():
            table["first / this"] = table.groupby("what").value.transform("first") / table.value
        print(
            part,
            table.to_string(index=False, float_format="{:.3g}".format),
            sep="\n",
            end="\n\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
