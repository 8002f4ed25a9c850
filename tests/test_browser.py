"""The widgets and the report in Chromium, served by Voila and JupyterLab on this machine.

Screenshots go to the folder that LEAKATTRIB_SCREENSHOTS names, if it is set.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from conftest import tiny, write_toys
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from leakattrib import load
from leakattrib.bulk import attribute_to
from leakattrib.testing import tiny_clip

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)
HOSTILE = "<img src=x onerror=alert(1)> $x$"
NOTEBOOKS = {
    "workbench": "from leakattrib import load\nfrom leakattrib.ui import Workbench\n"
    "Workbench(model := load('model.safetensors', verbose=False), training='known')",
    "explorer": "from leakattrib.leak import measure_leak\nfrom leakattrib.ui import LeakExplorer\n"
    "from leakattrib.demo import sample_folder\n"
    "LeakExplorer(measure_leak(sample_folder(), size=160))",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("browser")
    tiny("tiles").fit(write_toys(root / "known", "abcdef", 12)).save(root / "model.safetensors")
    shutil.copytree(tiny_clip(), root / "tiny-clip")
    write_toys(write_toys(root / "suspects", "ab", 9, seed=1), "z", 5)
    kernel = {"kernelspec": {"name": "python3", "display_name": "python3", "language": "python"}}
    for name, code in NOTEBOOKS.items():
        notebook = nbformat.v4.new_notebook(
            cells=[nbformat.v4.new_code_cell(code)], metadata=kernel
        )
        nbformat.write(notebook, root / f"{name}.ipynb")
    return root


@contextmanager
def serving(folder, *arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    private = {name: str(folder / name) for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR")}
    command = [sys.executable, "-m", *arguments, "--no-browser", f"--port={port}"]
    server = subprocess.Popen(command, cwd=folder, env=os.environ | private)
    try:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


@pytest.fixture(scope="module")
def address(folder):
    with serving(folder, "voila", "--Voila.ip=127.0.0.1") as found:
        yield found


@pytest.fixture
def lab(folder):
    (
        settings := folder / "JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab/apputils-extension"
    ).mkdir(parents=True)
    (settings / "themes.jupyterlab-settings").write_text('{"theme": "JupyterLab Dark"}')
    (settings / "notification.jupyterlab-settings").write_text(
        '{"fetchNews": "false", "checkForUpdates": false}'
    )
    options = [
        "--ip=127.0.0.1",
        "--IdentityProvider.token=test",
        "--LabApp.extension_manager=readonly",
    ]
    root = ["--allow-root"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    with serving(folder, "jupyterlab", *options, *root) as found:
        yield found


def shoot(page, name):
    if shots := os.environ.get("LEAKATTRIB_SCREENSHOTS"):
        page.screenshot(path=Path(shots) / f"{name}.png")


@pytest.fixture
def page(request):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, alerts = browser.new_page(viewport={"width": 1500, "height": 1600}), []
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        page.on("dialog", lambda dialog: (alerts.append(dialog.message), dialog.dismiss()))
        page.set_default_timeout(60_000)
        yield page
        shoot(page, request.node.name)
        assert not alerts


def controls(page):
    def click(text):
        page.get_by_role("button", name=text, exact=True).first.click()

    def see(text):
        expect(page.get_by_text(text).first).to_be_visible()

    def upload(files):
        with page.expect_file_chooser() as chooser:
            page.locator("button.jupyter-button", has_text="Upload").click()
        chooser.value.set_files(files)

    return click, see, upload


def test_workbench(page, address, folder):
    click, see, upload = controls(page)
    page.goto(f"{address}/voila/render/workbench.ipynb")
    source = page.get_by_placeholder("A folder")
    for path, answer in [("nowhere", "Error: There is no folder"), ("suspects", "1 to 12 of 23")]:
        source.fill(path)
        click("Add")
        see(answer)

    content = (folder / "suspects/a/000.png").read_bytes()
    upload([{"name": f"{HOSTILE}.png", "mimeType": "image/png", "buffer": content}])
    see("13 to 24 of 24")
    see(f"{HOSTILE}.png")
    page.get_by_placeholder("Text in the path").fill("onerror")
    see("1 that match, out of 24")
    page.get_by_placeholder("Text in the path").fill("")
    see("1 to 12 of 24")

    page.get_by_label("Unseen generators").select_option(label="10%")
    see("if 10% of suspects")

    click("Group unknowns")
    see("Likely new generators")
    page.get_by_label("Show").select_option(label="group 1 (5)")
    see("5 that match")
    click("Select all that match")
    see("5 selected")
    page.get_by_placeholder("The new generator's name").fill(HOSTILE)
    page.get_by_role("button", name="Enrol selected").dblclick()
    see("0 selected")
    page.wait_for_timeout(1500)
    see(f"Enrolled 5 images in {HOSTILE}")

    click("Export")
    see("Saved verdicts.csv")
    click("Save model")
    see("Saved case.safetensors")
    click("Export")
    see("already exists")
    assert HOSTILE in load(folder / "case.safetensors").classes_
    assert pd.read_csv(folder / "verdicts.csv").nearest.eq(HOSTILE).sum() == 5

    page.get_by_role("checkbox", name="Select").first.check()
    see("1 selected")
    click("Why?")
    see("their most typical images")


def test_workbench_in_jupyterlab(lab, page, folder, tmp_path):
    click, see, upload = controls(page)
    noise = np.random.default_rng(0).integers(0, 256, (8, 2080, 2080, 3), np.uint8)
    for number, image in enumerate(noise):
        Image.fromarray(image).save(tmp_path / f"{number}.bmp")
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) > 100_000_000

    page.goto(f"{lab}/doc/tree/workbench.ipynb?token=test")
    see("| Idle")
    page.locator(".jp-CodeCell .cm-content").first.click()
    page.keyboard.press("Shift+Enter")
    page.get_by_placeholder("A folder").fill("suspects/z")
    click("Add")
    see("1 to 5 of 5")
    upload(sorted(tmp_path.iterdir()))
    see("1 to 12 of 13")

    page.locator(".jp-CodeCell .cm-content").nth(1).fill("model.enroll('later', 'suspects/z');")
    page.keyboard.press("Control+Enter")
    see("the model was given this image as later")
    click("Why?")
    see("their most typical images")


def test_the_report_fits_a_phone_and_a_sheet_of_paper(page, folder, tmp_path):
    evidence = shutil.copytree(folder / "suspects/a", tmp_path / "evidence")
    shutil.copy(folder / "known/b/000.png", evidence / f"{'a_very_long_name' * 12}.png")
    (evidence / "broken.png").write_text("no image")
    attribute_to(load(folder / "model.safetensors"), evidence, report := tmp_path / "case.html")
    page.goto(report.as_uri())
    for media, width in [("screen", 390), ("print", 718)]:  # A4 within its margins
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 1600})
        shoot(page, f"report-{media}")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        for text in ["Note: the model was given", "Nearest: b", "There is no verdict"]:
            box = page.get_by_text(text).first.bounding_box()
            assert box["width"] > 150 and box["x"] + box["width"] <= width


def test_explorer(page, address):
    def figure(name):
        return page.get_by_role("row", name=re.compile(f"^{name}")).get_by_role("cell").last

    page.goto(f"{address}/voila/render/explorer.ipynb")
    expect(figure("signal left")).to_have_text("0.06826")
    for control, choice in [("Schedule", "linear"), ("Generator", "sd-vae")]:
        before = figure("SNR of the mean").inner_text()
        page.get_by_label(control).select_option(label=choice)
        expect(figure("SNR of the mean")).not_to_have_text(before)

    before, handle = (
        page.locator("svg image").get_attribute("href"),
        page.locator(".noUi-handle"),
    )
    handle.hover()
    page.mouse.down()
    box = handle.bounding_box()
    page.mouse.move(box["x"] - 150, box["y"], steps=5)
    # The button is still down: the pictures follow the drag.
    expect(page.locator("svg image")).not_to_have_attribute("href", before)
    page.mouse.up()
    expect(page.get_by_text("At timestep 999")).to_have_count(0)
