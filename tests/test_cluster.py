"""A real Dask scheduler and two worker processes, all on 127.0.0.1."""

import io
import json
import subprocess
import sys

import pandas as pd
import pytest
from conftest import run, tiny, write_toys
from diskcache import Cache
from distributed import Client
from numpy.testing import assert_allclose
from sklearn.base import clone

from leakattrib import load
from leakattrib.testing import tiny_clip, toy_images

pytestmark = pytest.mark.slow
DASK = [sys.executable, "-m", "dask"]


@pytest.fixture
def cluster(tmp_path):
    file = tmp_path / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", str(file)]
    started = [subprocess.Popen([*DASK, "scheduler", "--port", "0", *local])]
    try:
        worker = [*DASK, "worker", "--no-nanny", "--nthreads", "2", *local]
        started += [subprocess.Popen(worker) for _ in range(2)]
        with Client(scheduler_file=file, timeout=60) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, json.loads(file.read_text())["address"], started[1:]
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_results_equal_the_local_ones(cluster, suspects, tmp_path):
    def loads():
        from leakattrib.encoders.clip import _load

        return _load.cache_info().misses

    client, address, _ = cluster
    known = write_toys(tmp_path / "known", "abc", 10)
    local = tiny("tiles", cache=False).fit(known)
    spread = clone(tiny("tiles", client=client, cache=tmp_path / "cache")).fit(known)
    assert_allclose(spread.predict_proba(suspects), local.predict_proba(suspects), atol=1e-4)
    assert list(client.run(loads).values()) == [1, 1] and len(Cache(tmp_path / "cache")) > 300

    spread.save(model := tmp_path / "model.safetensors")
    assert load(model, encoder=tiny_clip()).client is None
    result = run(
        "attribute", model, suspects, "--encoder", tiny_clip(), "--scheduler", address, "--no-cache"
    )
    assert (
        pd.read_csv(io.StringIO(result.stdout)).verdict.tolist()
        == local.attribute(suspects).verdict.tolist()
    )


def test_a_worker_killed_midway_loses_nothing(cluster, tmp_path):
    client, _, workers = cluster
    model = tiny("tiles", cache=False).fit(*toy_images("abc", 10))
    paths = sorted(map(str, write_toys(tmp_path / "many", "abc", 70, seed=1).glob("*/*")))
    expected = model.attribute(paths)

    parts = model.set_params(client=client).stream(paths, len(paths))
    first = next(parts)
    workers[0].kill()
    found = pd.concat([first, *parts], ignore_index=True)
    assert found.sha256.equals(expected.sha256) and found.verdict.equals(expected.verdict)
    assert_allclose(found.probability, expected.probability, atol=1e-4)
    assert len(client.nthreads()) == 1
