"""Kills, full disks, damage and no network."""

import multiprocessing
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from unittest.mock import patch

import numpy as np
import pytest
from conftest import run, tiny, write_toys
from numpy.testing import assert_array_equal
from PIL import Image

from leakattrib import load
from leakattrib.core.estimator import Attributor
from leakattrib.encoders.cache import FeatureCache
from leakattrib.encoders.clip import CLIPEncoder
from leakattrib.encoders.vae import VAEEncoder
from leakattrib.heads.backbone import LatentEncoder
from leakattrib.testing import tiny_clip, toy_images

resource = pytest.importorskip("resource")
# Processes forked from one that has already imported everything start at once.
PROCESSES = multiprocessing.get_context("forkserver")
MODULES = ["cli", "registry", "tiles", "bulk", "testing", "heads.backbone"]
PROCESSES.set_forkserver_preload(["pytest", *(f"leakattrib.{name}" for name in MODULES)])


def command(cache, arguments, ready, largest_file):
    os.environ["LEAKATTRIB_CACHE"] = str(cache)
    if largest_file:  # as on a full disk, writing more fails
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    ready.set()
    sys.exit(run(*arguments).exit_code)


def started(cache, arguments, largest_file=None):
    ready = PROCESSES.Event()
    process = PROCESSES.Process(target=command, args=(cache, arguments, ready, largest_file))
    process.start()
    assert ready.wait(120)
    return process


def finished(process):
    process.join(120)
    return process.exitcode


@pytest.fixture
def case(tmp_path, monkeypatch):
    """A model, its cache, and commands that would each change the model."""
    monkeypatch.setenv("LEAKATTRIB_CACHE", str(tmp_path / "cache"))
    encoder = shutil.copytree(tiny_clip(), tmp_path / "tiny-clip")
    model, data = tmp_path / "model", write_toys(tmp_path / "data", "abc", 8)
    tiny("tiles", effort="fast", cache=False).fit(*toy_images("ab", 4)).save(model)
    fit = ["fit", data, "-o", model, "--overwrite", "--effort", "fast", "--encoder", encoder]
    return model, tmp_path / "cache", {"fit": fit, "enroll": ["enroll", model, "c", data / "c"]}


@pytest.mark.parametrize("name", ["fit", "enroll"])
def test_a_kill_leaves_the_old_model_or_the_new_and_a_sound_cache(case, name):
    model, cache, commands = case
    old, before = model.read_bytes(), load(model).identity()
    process, start = started(cache.with_name("other"), commands[name]), time.monotonic()
    assert finished(process) == 0
    seconds, after, killed = time.monotonic() - start, load(model).identity(), 0
    for share in np.sort(np.random.default_rng(0).random(6) ** 2):
        model.write_bytes(old)
        process = started(cache, commands[name])
        process.join(share * seconds)
        process.kill()
        killed += finished(process) == -signal.SIGKILL
        assert load(model).identity() in (before, after)
    model.write_bytes(old)
    assert finished(started(cache, commands[name])) == 0
    assert killed and load(model).identity() == after != before


def save_for_ever(path, ready):
    model = load(path)
    ready.set()
    while True:
        model.save(path)


def test_a_kill_while_saving_leaves_a_whole_model(case):
    model, whole = case[0], load(case[0]).identity()
    for delay in np.random.default_rng(0).uniform(0.02, 0.2, 8):
        process = PROCESSES.Process(target=save_for_ever, args=(model, ready := PROCESSES.Event()))
        process.start()
        assert ready.wait(120)
        time.sleep(delay)
        process.kill()
        assert finished(process) == -signal.SIGKILL and load(model).identity() == whole


@pytest.mark.parametrize("name", ["fit", "enroll"])
def test_a_full_disk_leaves_the_model_and_the_cache_whole(case, name):
    model, cache, commands = case
    cache.mkdir()
    old, files = model.read_bytes(), set(model.parent.iterdir())
    for room in (1, 100_000):
        assert finished(started(cache, commands[name], room)) == 1
        assert model.read_bytes() == old and set(model.parent.iterdir()) == files
    identities = []
    for options in ([], ["--no-cache"]):
        model.write_bytes(old)
        assert run(*commands[name], *options).exit_code == 0
        identities.append(load(model).identity())
    assert identities[0] == identities[1]


def test_a_full_cache_stops_no_run(case):
    model, cache, _ = case
    for room in (1, 50_000):
        assert finished(started(cache, ["attribute", model, model.with_name("data")], room)) == 0


def test_two_processes_share_a_new_cache(case):
    model, cache, commands = case
    outputs = [model.with_name(name) for name in ("first", "second")]
    both = [started(cache, [*commands["fit"], "-o", output]) for output in outputs]
    assert list(map(finished, both)) == [0, 0] and FeatureCache(cache).size_limit == 10**10
    assert load(outputs[0]).identity() == load(outputs[1]).identity()
    with patch.object(CLIPEncoder, "__call__", side_effect=AssertionError):
        assert run(*commands["fit"]).exit_code == 0


def test_enrolments_that_start_together_are_all_kept(case):
    model, cache, _ = case
    new = write_toys(model.parent / "new", "wxyz", 3)
    processes = [started(cache, ["enroll", model, name, new / name]) for name in "wxyz"]
    assert list(map(finished, processes)) == [0] * 4 and list(load(model).classes_) == list(
        "abwxyz"
    )


def test_one_enrolment_does_not_undo_another(case):
    model, _, commands = case
    enroll = Attributor.enroll

    def overtaken(*arguments):
        enroll(other := load(model), "d", toy_images("d", 2)[0])
        other.save(model)
        return enroll(*arguments)

    with patch.object(Attributor, "enroll", overtaken):
        assert "changed meanwhile" in run(*commands["enroll"]).stderr
    assert list(load(model).classes_) == ["a", "b", "d"]


@pytest.mark.filterwarnings("ignore:The cache in")
def test_damage_anywhere_in_the_cache_changes_no_score(case):
    path, cache, _ = case
    images, rng = path.with_name("data") / "a", np.random.default_rng(0)
    expected = load(path).raw_scores(images)
    for number in range(8):
        copy = shutil.copytree(cache, cache.with_name(f"damaged {number}"))
        for file in filter(os.path.isfile, copy.rglob("*")):
            content = np.fromfile(file, np.uint8)
            content[rng.random(len(content)) < 10.0 ** -(2 + number % 4)] ^= 0x10
            content.tofile(file)
        assert_array_equal(load(path, cache=copy).raw_scores(images), expected)


@pytest.mark.filterwarnings("default")
def test_the_cache_can_be_sized_and_cleared(case):
    model, cache, _ = case
    cache.mkdir()
    (cache / "cache.db").write_text("not a database" * 99)
    result = run("attribute", model, model.with_name("data"))
    assert result.exit_code == 0 and result.stderr.count("cache --clear") == 1
    assert run("cache", "--clear").stdout == f"{cache}: 0.00 GB of at most 10 GB.\n"

    for option, left in [(["--limit", "0.0005"], 500_000), (["--clear"], 0)]:
        run("attribute", model, model.with_name("data"))
        assert list(cache.rglob("*.val")) and run("cache", *option).exit_code == 0
        assert sum(file.stat().st_size for file in cache.rglob("*.val")) <= left
    assert "at most 0.0005 GB" in run("cache").stdout


def test_a_wrong_model_or_encoder_gets_a_sentence(case):
    model, _, _ = case
    whole, data = model.read_bytes(), model.with_name("data")
    weights = model.with_name("tiny-clip") / "open_clip_model.safetensors"
    for content, options, cause in [
        (whole[: len(whole) // 2], [], "or is damaged"),
        (whole[:-1] + bytes([whole[-1] ^ 1]), [], "checksum does not match"),
        (weights.read_bytes(), [], "not a leakattrib model"),
        (whole.replace(b'format\\": 3', b'format\\": 9'), [], "newer leakattrib"),
        (whole, ["--encoder", tiny_clip(1)], "not those that this model was fitted with"),
        (whole, ["--bank", data], "has no setting bank"),
    ]:
        model.write_bytes(content)
        result = run("attribute", model, data, *options)
        assert (result.exit_code, result.stdout) == (1, "") and cause in result.stderr
    weights.write_bytes(weights.read_bytes()[:999])
    assert "are damaged" in run("attribute", model, data).stderr


@pytest.mark.parametrize(
    "method",
    [
        "tiles",
        pytest.param("susy", marks=pytest.mark.slow),
        pytest.param("latte", marks=pytest.mark.slow),
    ],
)
def test_no_network_on_first_use_names_the_way_out(method, tmp_path):
    with socket.socket() as deaf:  # ours, and it accepts nothing
        deaf.bind(("127.0.0.1", 0))
        own = {
            k: v for k, v in os.environ.items() if not (k.startswith("HF_") or "proxy" in k.lower())
        }
        own |= {
            "HF_HOME": str(tmp_path),
            "HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}",
        }
        arguments = [
            "fit",
            write_toys(tmp_path / "data", "ab", 2),
            "-o",
            tmp_path / "m",
            "--method",
            method,
        ]
        program = [sys.executable, "-c", "from leakattrib.cli import app; app()", *arguments]
        done = subprocess.run(program, env=own, capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "the network" in done.stderr.splitlines()[-1]


def test_with_the_weights_on_disk_nothing_needs_the_network():
    def use():
        CLIPEncoder("ViT-B-16"), VAEEncoder(), LatentEncoder()
        model = tiny("tiles", encoder=None, effort="fast", cache=False)
        return model.extract(Image.new("RGB", (128, 128)), for_fitting=False)

    use()
    with (
        patch("socket.socket.connect") as connect,
        patch("socket.socket.send") as send,
        patch("ssl.SSLSocket.send") as tls,
    ):
        assert len(use()) == 1
    assert not (connect.called or send.called or tls.called)
