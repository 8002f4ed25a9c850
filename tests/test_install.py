"""The demo, with real weights, from a package installed outside the checkout."""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_demo_from_a_wheel_and_from_a_git_url(tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    venv.create(tmp_path / "env", with_pip=True)
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    for source in [next(tmp_path.glob("*.whl")), f"git+{ROOT.as_uri()}"]:
        run(scripts / "pip", "install", "-q", source)
        right = re.search(r"right for (\d+) of 36", run(scripts / "leakattrib", "demo"))
        assert int(right[1]) > 20  # chance is 12
        run(scripts / "pip", "uninstall", "-qy", "leakattrib")
