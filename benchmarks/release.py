"""An earlier release of the default method, taken from git, as a contender."""

import io
import re
import subprocess
import sys
import tarfile
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from leakattrib.evaluation.contenders import Contender

COMMIT = "85ce901"  # 0.3.0


class Release(Contender):
    """It names every image that it does not reject, and forecasts only its accuracy."""

    def fitted(self, rows: pd.DataFrame) -> Self:
        """A copy that is fitted on a labelled table."""
        return replace(self, model=clone(self.model).fit(rows))

    def forecast(self) -> tuple[float, float]:
        """What its summary's accuracy and share caught imply."""
        summary, accepted = self.model.summary(), 1 - self.reject_rate
        known, unseen = (1 - self.unseen) * accepted, self.unseen * (1 - summary.caught)
        return 1 - known * summary.accuracy / (known + unseen), accepted * summary.accuracy

    def look(self, rows: pd.DataFrame) -> Any:
        """The images' embeddings."""
        return self.model.embed(rows)

    def answer(self, seen: Any) -> pd.DataFrame:
        """The table for what `look` returned."""
        verdicts, scores = self.model.judge(seen, self.reject_rate)
        return self._table(np.asarray(seen.sound), scores, verdicts.verdict)


def release(folder: Path) -> Release:
    """Unpack the release into a folder under another package name, so that both can be imported."""
    if not (folder / "released").exists():
        command = ["git", "archive", "--prefix=released/", f"{COMMIT}:leakattrib"]
        archive = subprocess.check_output(command, cwd=Path(__file__).parents[1])
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(folder, filter="data")
        for file in (folder / "released").rglob("*.py"):
            source = re.sub(r"(from|import) leakattrib", r"\1 released", file.read_text("utf-8"))
            file.write_text(source, "utf-8")
    sys.path.append(str(folder))
    return Release("0.3.0", import_module("released.tiles").TileProto(verbose=False))
