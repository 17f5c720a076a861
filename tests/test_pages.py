"""The report and the viewer, in headless Chromium."""

import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scenes import ODD_NAME, surfels_on

from kinetwin import load_twin
from kinetwin.exports.links import links_of
from kinetwin.exports.report import report
from kinetwin.splats.gaussians import Gaussians
from kinetwin.viewer import serving

ORANGE, BLUE = (230, 159, 0), (86, 180, 233)  # of the first two moving parts


@pytest.fixture
def page():
    """A page that may reach only files and this machine, and that must raise no error."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium, which .ci/run installs")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"])
        page, faults = browser.new_page(viewport={"width": 900, "height": 600}), []
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.route(lambda url: not url.startswith(("file:", "http://127.0.0.1")), lambda route: route.abort())
        yield page
        browser.close()
    assert not faults


def pixels_of(png, colour):
    """Where the hue is that colour's, whatever the light."""
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB")) + 1.0
    return pixels @ colour / np.linalg.norm(pixels, axis=2) / np.linalg.norm(colour) > 0.992


def has_moved(before, after):
    return before.sum() > 100 and np.sum(before ^ after) > 0.3 * before.sum()


def test_a_slider_in_the_report_moves_its_part_alone(page, cabinet_folder, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url[:5]))
    page.goto(shutil.copy(cabinet_folder / "report.html", tmp_path / "alone.html").as_uri())
    page.get_by_label("A colour per part").check()
    before = page.locator("canvas").screenshot()
    page.get_by_role("slider").nth(1).press("End")
    after = page.locator("canvas").screenshot()
    assert has_moved(pixels_of(before, BLUE), pixels_of(after, BLUE))
    assert not has_moved(pixels_of(before, ORANGE), pixels_of(after, ORANGE))
    assert [url for url in requests if url != "data:"] == ["file:"]
    expect(page.get_by_role("cell", name=ODD_NAME)).to_have_count(2)
    assert page.locator("b").count() == 0
    assert page.locator("figure line").count() == 2 * 4 * len(load_twin(cabinet_folder).frames) > 0


def test_the_timeline_of_a_video_steps_through_its_frames(page, cabinet_folder, tmp_path):
    twin = load_twin(cabinet_folder)
    twin = replace(twin, first_camera=twin.frames[0].camera, frames=[twin.frames[0], twin.frames[-1]])
    (tmp_path / "report.html").write_bytes(report(twin, links_of(twin)))
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("#timeline polyline")).to_have_count(len(twin.joints))
    expect(page.locator("figure:visible")).to_have_text("Frame 0", use_inner_text=True)
    page.get_by_role("slider", name="Frame").press("End")
    expect(page.locator("figure:visible")).to_have_text("Frame 1", use_inner_text=True)


def test_a_slider_in_the_viewer_moves_its_part(page, cabinet_folder):
    twin = load_twin(cabinet_folder)
    surfels = surfels_on(twin.parts["base"], 0.05)
    twin = replace(twin, splats=Gaussians.on_surface(surfels, np.zeros(len(surfels), int), 0.05, "cpu").splats())

    def wait_for(condition):
        for _ in range(60):
            if condition(orange := pixels_of(page.screenshot(), ORANGE)[:, 320:]):  # right of an orange notice
                return orange
            page.wait_for_timeout(500)
        pytest.fail("The picture did not change as it should")

    with serving(twin, port=0) as viewer:
        assert viewer.url.startswith("http://127.0.0.1:")
        page.goto(viewer.url)
        page.get_by_role("checkbox", name="Axes").uncheck()
        page.locator("input[value=Mesh]:visible").click()
        expect(page.get_by_role("option")).to_have_text(["Mesh", "Parts", "Splats", "Collision"])
        page.get_by_role("option", name="Parts").click()
        before = wait_for(lambda orange: orange.sum() > 100)
        page.get_by_role("slider").first.press("End")
        wait_for(lambda after: has_moved(before, after))
        assert viewer.parts[ODD_NAME].position[0] == pytest.approx(twin.joints[0].upper, abs=1e-3)
        expect(page.get_by_text(ODD_NAME)).to_have_count(1)
        assert page.locator("b").count() == 0
