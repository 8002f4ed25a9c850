"""Everything after the encoder, on a stream of synthetic features. Run it through speed.py."""

import hashlib
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import torch
from sklearn.neighbors import KernelDensity
from speed_encoders import Figures, seconds

from leakattrib.bulk import attribute_to
from leakattrib.data.tiling import DegradedTiles, NativeTiles
from leakattrib.data.traits import Traits
from leakattrib.encoders.extraction import Encoded, Record
from leakattrib.heads.kde import KDE, even_sample
from leakattrib.tiles import TileProto

CLASSES, TILE, LATTICE = 20, 1536, 1728
_RANDOM = torch.Generator().manual_seed(0)
NOISE = torch.randn(2**14, LATTICE, generator=_RANDOM).half()
CENTRES = 0.03 * torch.randn(CLASSES + 1, LATTICE, generator=_RANDOM).half()


def digest(path: str) -> str:
    """Stands for a file's pixels."""
    return hashlib.sha256(path.encode()).hexdigest()


class Synthetic(TileProto):
    """The default method, with made-up features for the path "class/number"."""

    def _survey(self, images: list[str]) -> Iterator[Traits]:
        return (Traits("", "", digest(path), digest(path), 1024, 1024) for path in images)

    def _extractor(self, views: Sequence, store: bool, levelling: object = None):
        return lambda paths: (self._record(path, views) for path in paths)

    def _resaved(self, table: pd.DataFrame) -> dict[int, Record]:
        return {}

    def _record(self, path: str, views: Sequence) -> Record:
        own, found = digest(path), {}
        rows = torch.from_numpy(
            np.random.default_rng(int(own[:16], 16)).integers(len(NOISE), size=64)
        )
        pool = NOISE[rows] + CENTRES[int(path.partition("/")[0])]
        for view in views:
            if isinstance(view, NativeTiles):
                found[view] = Encoded(pool[:16, :TILE], torch.empty(0))
            elif isinstance(view, DegradedTiles):
                found[view] = Encoded(pool[36:39, :TILE] + 0.1, torch.empty(0), pool[39:40] + 0.1)
            else:
                found[view] = Encoded(pool[16:20, :TILE], torch.empty(0), pool[20:36])
        return Record(digest=own, side=1024, views=found, source=path)


def scale(name: str, args: Namespace) -> Figures:
    """Fit, enrol, attribute to a file, and a KDE, on 10,000 or 100,000 images."""
    count = (10_000 if name == "small" else 100_000) * args.count // 12
    numbers = np.arange(count)
    table = pd.DataFrame(
        {"path": [f"{n % CLASSES}/{n}" for n in numbers], "label": numbers % CLASSES}
    )
    model, file = Synthetic(cache=False, verbose=False), args.work / f"{name}.safetensors"
    found = {"fit": seconds(model.fit, table.assign(group=numbers // CLASSES))}
    found["enrol"] = seconds(model.enroll, "new", [f"{CLASSES}/{n}" for n in numbers])

    queries, out = [f"{n % CLASSES}/query{n}" for n in numbers], args.work / f"{name}.jsonl"
    found["attribute"] = seconds(lambda: attribute_to(model, queries, out, overwrite=True))
    points, start = torch.randn(count, 128, generator=_RANDOM), time.perf_counter()
    KDE(points[even_sample(torch.from_numpy(numbers % CLASSES))], 1.0)(points)
    found["KDE"] = time.perf_counter() - start
    model.save(file)
    return found | {"model file, MB": file.stat().st_size / 1e6}


def kde(name: str, args: Namespace) -> Figures:
    """Exact densities in 128 dimensions. scikit-learn is exact, and fastest, with a single leaf."""
    size = 10_000 * args.count // 12
    points, queries = torch.from_numpy(np.random.default_rng(0).normal(size=(2, size, 128)))
    stock = KernelDensity(leaf_size=size + 1).fit(points).score_samples
    run = KDE(points, 1.0) if name == "ours" else stock
    run(queries[:500])
    return {f"{size} by {size} points": seconds(run, queries)}
