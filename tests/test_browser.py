"""Both widgets under real clicks, in Chromium, served by Voila on this machine.

Screenshots go to the folder that LEAKATTRIB_SCREENSHOTS names, if it is set.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from conftest import tiny, write_toys
from playwright.sync_api import expect, sync_playwright

from leakattrib import load
from leakattrib.testing import tiny_clip

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)
HOSTILE = "<img src=x onerror=alert(1)> $x$"
NOTEBOOKS = {
    "workbench": "from leakattrib import load\nfrom leakattrib.ui import Workbench\n"
    "Workbench(load('model.safetensors', verbose=False), training='known')",
    "explorer": "from leakattrib.leak import measure_leak\nfrom leakattrib.ui import LeakExplorer\n"
    "from leakattrib.demo import sample_folder\n"
    "LeakExplorer(measure_leak(sample_folder(), size=160))",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("browser")
    tiny("tiles").fit(write_toys(root / "known", "abc", 10)).save(root / "model.safetensors")
    shutil.copytree(tiny_clip(), root / "tiny-clip")
    write_toys(write_toys(root / "suspects", "ab", 9, seed=1), "z", 5)
    kernel = {"kernelspec": {"name": "python3", "display_name": "python3", "language": "python"}}
    for name, code in NOTEBOOKS.items():
        notebook = nbformat.v4.new_notebook(
            cells=[nbformat.v4.new_code_cell(code)], metadata=kernel
        )
        nbformat.write(notebook, root / f"{name}.ipynb")
    return root


@pytest.fixture(scope="module")
def address(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "voila",
        "--no-browser",
        "--Voila.ip=127.0.0.1",
        f"--port={port}",
    ]
    server = subprocess.Popen(command, cwd=folder)
    try:
        for _ in range(300):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


@pytest.fixture
def page(address, request):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, alerts = browser.new_page(viewport={"width": 1300, "height": 1500}), []
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.on("dialog", lambda dialog: (alerts.append(dialog.message), dialog.dismiss()))
        page.set_default_timeout(60_000)
        yield page
        if shots := os.environ.get("LEAKATTRIB_SCREENSHOTS"):
            page.screenshot(path=Path(shots) / f"{request.node.name}.png")
        assert not alerts


def test_workbench(page, address, folder):
    def click(text):
        page.get_by_role("button", name=text, exact=True).first.click()

    def see(text):
        expect(page.get_by_text(text).first).to_be_visible()

    page.goto(f"{address}/voila/render/workbench.ipynb")
    source = page.get_by_placeholder("A folder")
    for path, answer in [("nowhere", "Error: There is no folder"), ("suspects", "23 of 23 images")]:
        source.fill(path)
        click("Add")
        see(answer)

    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload").click()
    content = (folder / "suspects/a/000.png").read_bytes()
    chooser.value.set_files(
        [{"name": f"{HOSTILE}.png", "mimeType": "image/png", "buffer": content}]
    )
    see("24 of 24 images")
    page.get_by_placeholder("Text in the path").fill("onerror")
    see("1 of 24 images")
    see(f"{HOSTILE}.png")
    page.get_by_placeholder("Text in the path").fill("")

    page.locator(".noUi-handle").press("ArrowRight")
    see("for 6% of known ones")

    click("Group unknowns")
    see("Likely new generators")
    page.get_by_role("combobox").select_option(label="group 1 (5)")
    see("5 of 24 images")
    click("Select all shown")
    see("5 selected")
    page.get_by_placeholder("The new generator's name").fill(HOSTILE)
    click("Enrol selected")
    see(f"Enrolled 5 images in {HOSTILE}")

    click("Save model")
    see("Saved case.safetensors")
    click("Export")
    see("Saved verdicts.csv")
    click("Export")
    see("already exists")
    assert HOSTILE in load(folder / "case.safetensors").classes_
    assert pd.read_csv(folder / "verdicts.csv").nearest.eq(HOSTILE).sum() == 5

    page.get_by_role("checkbox", name="Select").first.check()
    see("1 selected")
    click("Why?")
    see("their most typical images")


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
        page.get_by_alt_text("SNR map").get_attribute("src"),
        page.locator(".noUi-handle"),
    )
    handle.hover()
    page.mouse.down()
    box = handle.bounding_box()
    page.mouse.move(box["x"] - 150, box["y"], steps=5)
    # The button is still down: the pictures follow the drag.
    expect(page.get_by_alt_text("SNR map")).not_to_have_attribute("src", before)
    page.mouse.up()
    expect(page.get_by_text("At timestep 999")).to_have_count(0)
