"""What the benchmarks share: arguments, resuming and printing."""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from leakattrib.evaluation.results import Result
from leakattrib.outputs import replacing


def parser(description: str, limit: str) -> argparse.ArgumentParser:
    """The arguments that every benchmark takes."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--limit", type=int, help=limit)
    arguments.add_argument(
        "--out",
        type=Path,
        default=Path(__file__).parent / "out",
        help="Finished steps are kept here and not repeated. Delete it to measure afresh.",
    )
    return arguments


def folder(args: argparse.Namespace, name: str) -> Path:
    """The folder for one benchmark's steps, at one limit."""
    path = args.out / (f"{name}-{args.limit}" if args.limit else name)
    path.mkdir(parents=True, exist_ok=True)
    return path


def step(file: Path, work: Callable[..., pd.DataFrame], *args: object) -> pd.DataFrame:
    """The table in `file`, made by `work(*args)` unless an earlier run finished it."""
    if not file.exists():
        table = work(*args)
        with replacing(file) as draft:
            table.to_csv(draft, index=False)
    return pd.read_csv(file)


def measured(file: Path, work: Callable[..., Result], *args: object) -> Result:
    """The result in `file`, made by `work(*args)` unless an earlier run finished it."""
    if not file.exists():
        start = time.perf_counter()
        work(*args).save(file)
        print(f"{file.stem}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
    return Result.load(file)


def show(columns: dict[str, dict[str, str]]) -> None:
    """Print results as a Markdown table."""
    table = pd.DataFrame(columns).fillna("")
    print("| |", " | ".join(table.columns), "|\n" + "|---" * (len(table.columns) + 1) + "|")
    for name, row in table.iterrows():
        print(f"| {name} |", " | ".join(row), "|")
