"""`explore ui`, as a researcher uses it in a browser."""

import shutil
import socket

import pytest
import requests
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import WebDriverWait

from sweeps.errors import InputError
from sweeps.store import Folder
from sweeps.store.lease import hold
from sweeps.tracking import Tracker, sync, ui
from tests.sweeps.tracking.folders import read_back, store_sweep, store_trial


@pytest.fixture
def browser():
    driver = shutil.which("chromedriver")
    if driver is None:
        pytest.skip("needs chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    for argument in ("--headless", "--no-sandbox", "--window-size=1600,1100"):
        options.add_argument(argument)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


def test_filter_compare_see_a_curve_and_open_the_report(folder, tmp_path, explore_ui, browser):
    def until(condition):
        wait = WebDriverWait(browser, 180, ignored_exceptions=[StaleElementReferenceException])
        return wait.until(lambda _: condition())

    def find(xpath):
        return until(lambda: browser.find_elements("xpath", xpath))

    def run_names():
        links = browser.find_elements("css selector", ".ag-row a[href*='/runs/']")
        return sorted(link.get_attribute("textContent") for link in links)

    store_sweep(folder)
    store_trial(folder, number=2, seeds=range(100, 200))  # newer, and a whole page
    sync(folder)
    moved = Folder(shutil.move(folder.path, tmp_path / "moved 100% é?"))
    with explore_ui(moved) as address:
        browser.get(address)
        until(lambda: run_names() == ["report", "rnd on Maze", "simhash on Maze"])
        assert find("//*[@col-id='metrics.`final_return`'][contains(., '34.5')]")

        query = "params.bonus = 'simhash' and tags.phase = 'confirm' and tags.level = 'seed'"
        find("//input[@data-testid='search-box']")[0].send_keys(query, Keys.ENTER)
        until(lambda: run_names() == ["simhash scale=1 confirm"])  # the parent of what matches
        find("//*[contains(@class, 'ag-row')]//*[contains(@col-id, 'Run Name')]//button")[0].click()
        seeds = ["simhash scale=1 seed 10", "simhash scale=1 seed 11"]
        until(lambda: run_names()[1:] == seeds)

        for name in seeds:
            find(f"//*[@role='row'][contains(., '{name}')]//input[@type='checkbox']")[0].click()
        find("//button[contains(., 'Compare')]")[0].click()
        assert find("//*[contains(text(), 'Comparing 2 Runs')]")
        assert find("//tr[contains(., 'seed 10') and contains(., 'seed 11')]")
        browser.execute_script("arguments[0].scrollIntoView()", find("//*[text()='Metrics']")[0])

        find("//a[normalize-space(.)='return']")[0].click()
        lines = "//*[@class='js-line']"
        until(lambda: len({line.get_attribute("d") for line in find(lines)}) == 2)
        assert find("//*[contains(., '36 (step=400)')]")

        browser.get(address)
        find("//a[normalize-space(.)='report']")[0].click()
        find("//*[@role='tab'][contains(., 'Artifacts')]")[0].click()
        find("//*[text()='index.html']")[0].click()
        browser.switch_to.frame(find("//iframe")[0])
        assert find("//h1[text()='The verdict']")


def test_other_sites_cannot_reach_the_pages_by_their_own_name(server):
    assert requests.get(f"{server}/sweep").ok
    assert requests.get(f"{server}/sweep", headers={"Host": "example.org"}).status_code == 403


def test_a_running_sweep_is_shown_as_it_is(folder):
    store_trial(folder, state="running", ended=[0])
    with hold(folder):
        early = ui._current_database(folder)
        assert not early.path.is_relative_to(folder.path)
        assert early.stored["rnd-search-0"].status == "RUNNING"
        tracker = Tracker(folder)
        tracker.flush()
        assert ui._current_database(folder).path == folder.path / "mlflow.db"
        assert read_back(folder)["rnd-search-0"]["status"] == "RUNNING"
    ui._current_database(folder)  # as after kill -9: a free lease, and a tracker never closed
    assert read_back(folder)["rnd-search-0"]["status"] == "KILLED"
    tracker.close()


def test_a_port_in_use_is_refused(folder):
    with socket.create_server((ui.HOST, 0)) as taken, pytest.raises(InputError, match="in use"):
        ui.serve(folder, taken.getsockname()[1], print)
