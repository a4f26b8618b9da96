"""The one-file HTML, in Chromium."""

import json

import pytest
from rigs.browser import chromium
from rigs.daemon import run
from rigs.mock_daemons import MockDaemons, healthy, response, with_problem, with_rate

pytestmark = pytest.mark.rig
MARKUP = '"><img src=x onerror=alert(1)></table>&amp;'


def test_it_draws_the_map_and_outside_text_stays_text(tmp_path):
    spoiled = with_problem(healthy(MARKUP), 2, MARKUP, message=MARKUP, fix=MARKUP, leaf=MARKUP)
    spoiled["kernel"]["release"] = MARKUP
    spoiled = json.loads(json.dumps(spoiled).replace('"bnxt_re2"', json.dumps(MARKUP)))
    busy = with_problem(healthy("busy"), 3, "gpu_busy", "skipped", "unknown")
    slow = with_rate(healthy("slow"), 5, 41.5)
    with MockDaemons([healthy("well"), slow, busy, response({"error": MARKUP}, 500), spoiled]) as mocks:
        assert (
            run("fleet", *mocks.addresses, "--timeout=60", "--html", tmp_path / "fleet.html").returncode == 1
        )
    with chromium() as browser:
        browser.driver.get((tmp_path / "fleet.html").as_uri())
        assert browser.text("h1").startswith("NOT READY: of 5 nodes, 1 not ready, 1 unreachable, 1 busy")
        assert browser.texts("tbody th") == [MARKUP, mocks.addresses[3], "busy", "slow", "well"]
        assert browser.texts("tbody td.bad") == ["not ready", "FAIL"]
        assert browser.texts("tbody td.doubtful") == ["unreachable", "41.5<"]
        assert browser.each("tbody td.bad[title]", "node.title")[0].count(MARKUP) == 4
        assert f"Fix: {MARKUP}" in browser.texts("section.bad p")
        assert (browser.texts("img, script"), browser.driver.get_log("browser")) == ([], [])
        for scheme in ("light", "dark"):
            browser.emulate(390, scheme)
            assert [one for one in browser.contrasts() if one[0] < one[1]] == []
            assert browser.script("return document.documentElement.scrollWidth") <= 390
