"""The demo and a messy case, with real weights, from a package installed outside the checkout."""

import io
import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import pandas as pd
import pytest
from test_images import LOSSLESS, LOSSY, PHOTO, written

ROOT = Path(__file__).parents[1]


def messy_case(run, program, folder):
    (evidence := folder / "pièces à conviction").mkdir()
    files = {name: content for name, (_, content) in LOSSLESS.items()} | LOSSY
    written(evidence, files | {"cut.jpg": LOSSY["a.jpg"][:3000], "notes.txt": b"seized"})
    run(program, "fit", ROOT / "leakattrib/sample", "-o", "case.safetensors")
    table = pd.read_csv(
        io.StringIO(run(program, "attribute", "case.safetensors", evidence, status=3))
    )
    table.index = [Path(path).name for path in table.path]
    assert set(table.index) == {*files, "cut.jpg", "notes.txt"}
    assert table.verdict["cut.jpg"] == "error"
    assert table.nearest[list(files)].notna().all()
    alike = [name for name, (picture, _) in LOSSLESS.items() if picture is PHOTO]
    assert table.p_value[alike].nunique() == table.verdict[alike].nunique() == 1


@pytest.mark.slow
def test_demo_from_a_wheel_and_from_a_git_url(tmp_path):
    def run(*command, status=0):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout

    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    venv.create(tmp_path / "env", with_pip=True)
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    for source in [next(tmp_path.glob("*.whl")), git := f"git+{ROOT.as_uri()}"]:
        run(scripts / "pip", "install", "-q", source)
        said = run(scripts / "leakattrib", "demo")
        right, wrong = map(int, re.search(r"(\d+) are named rightly, (\d+) wrongly", said).groups())
        assert right > 18 and wrong <= 1
        if source != git:
            messy_case(run, scripts / "leakattrib", tmp_path)
        run(scripts / "pip", "uninstall", "-qy", "leakattrib")
