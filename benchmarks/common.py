"""What the benchmarks share: arguments, resuming, and figures with intervals."""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from leakattrib.core.files import replacing
from leakattrib.metrics import auroc, bootstrap_interval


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
        start = time.perf_counter()
        table = work(*args)
        with replacing(file) as draft:
            table.to_csv(draft, index=False)
        print(f"{file.stem}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
    return pd.read_csv(file)


def figure(rows: pd.DataFrame, statistic: Callable[[pd.DataFrame], float]) -> str:
    """A percentage with its 95% interval, from a bootstrap over the rows' groups."""
    low, high = bootstrap_interval(lambda picked: statistic(rows.iloc[picked]), rows.group, 500)
    return f"{100 * statistic(rows):.1f} ({100 * low:.1f} to {100 * high:.1f})"


def mean(rows: pd.DataFrame, values: pd.Series) -> str:
    """`figure` for the mean of a column."""
    return figure(pd.DataFrame({"group": rows.group, "x": values}), lambda part: part.x.mean())


def open_set(rows: pd.DataFrame, metric: Callable[..., float] = auroc) -> str:
    """`figure` for an open-set metric of the `familiarity` of `known` rows against the rest."""
    return figure(rows, lambda r: metric(r.familiarity[r.known], r.familiarity[~r.known]))


def show(columns: dict[str, dict[str, str]]) -> None:
    """Print results as a Markdown table."""
    table = pd.DataFrame(columns).fillna("")
    print("| |", " | ".join(table.columns), "|\n" + "|---" * (len(table.columns) + 1) + "|")
    for name, row in table.iterrows():
        print(f"| {name} |", " | ".join(row), "|")
