"""The site in headless Chromium, from a file. Needs chromium and chromedriver on the PATH."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

CASE = "float32[1,1,7] MaxPool(kernel=[3],dilations=[2],auto_pad=SAME_UPPER)"
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync"


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    results, convform = tmp_path_factory.mktemp("results"), Path(sys.executable).with_name("convform")
    backends = ["--backend=onnxruntime", "--backend=onnx-reference", "--backend-option=time_limit=60"]
    subprocess.run([convform, "replay", CASE, *backends, f"--results={results}"], check=False)
    return Path(subprocess.check_output([convform, "report", results], text=True).splitlines()[-1])


@pytest.fixture(scope="module")
def browser():
    driver = shutil.which("chromedriver")
    assert driver, "Install Chromium and its driver, such as Debian's chromium and chromium-driver."
    options = webdriver.ChromeOptions()
    for flag in FLAGS.split() + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chromium:
        yield chromium


def find(browser, selector):
    return WebDriverWait(browser, 60).until(lambda _: browser.find_element(By.CSS_SELECTOR, selector))


def has_answered(page, clicked, browser):
    """A link has led to a page whose script has run, or a button has copied."""
    if browser.current_url != page:
        return browser.execute_script("return document.readyState") == "complete"
    with suppress(StaleElementReferenceException):
        return clicked.text in ("Copied", "Selected")


def visible(browser, selector):
    return [element for element in browser.find_elements(By.CSS_SELECTOR, selector) if element.is_displayed()]


@pytest.mark.parametrize("width", [1280, 375])
def test_from_matrix_to_finding_to_repro(browser, index, width):
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get(index.as_uri())
    for selector in ("td.bad[data-backend^=onnxruntime] a", ".findings li:not([hidden]) a", "[data-copy=repro-text]"):
        target = find(browser, selector)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
        browser.execute_script("window.setTimeout = () => {}")  # the button would forget within two seconds
        page = browser.current_url
        target.click()
        WebDriverWait(browser, 60).until(partial(has_answered, page, target))
    assert "MaxPool" in find(browser, "#case-text").text
    assert visible(browser, ".source .chosen")

    script = Path(url2pathname(urlparse(find(browser, "a[href='repro.py']").get_attribute("href")).path))
    assert script.read_text(encoding="utf-8") == find(browser, "#repro-text").get_attribute("textContent")
    finished = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert (finished.returncode, "FAULT" in finished.stdout) == (1, True)
    assert not [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]


def test_a_filtered_view_has_a_link(browser, index):
    browser.get(index.with_name("readings.html").as_uri())
    everything = len(visible(browser, "[data-row]"))
    find(browser, "input[name=q]").send_keys("valid-ceil")
    find(browser, ".picker summary").click()
    find(browser, "input[name=backend]").click()
    link = browser.current_url
    browser.get("about:blank")
    browser.get(link)
    assert everything > len(visible(browser, "[data-row]")) == len(visible(browser, "thead [data-backend]")) == 1
