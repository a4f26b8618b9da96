"""The status page of a real daemon, in Chromium."""

import contextlib
import datetime
import json
import re
import signal
import time

import pytest
from rigs.browser import chromium
from rigs.daemon import findings, wait_until
from rigs.host import KFD
from rigs.node import Node, has_reason, is_ready
from rigs.peers import fabric_is, nodes_on_wire, peer_daemons
from rigs.relay import relay

pytestmark = pytest.mark.rig
MINUTE, WEEK = 60, 7 * 24 * 3600


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


def is_settled(report):
    return is_ready(report) and not findings(report, name="rdma", reason="not_tested_yet")


@contextlib.contextmanager
def healthy(directory, pairs, *flags):
    node = Node(directory, pairs).with_meddler()
    node.standins.set("no_peermem")
    # Unlike GPUs are not compared, so a loaded machine raises no warning.
    for index, gpu in enumerate(node.host.gpus):
        node.host.write(f"{gpu.path}/device", hex(0x74A0 + index))
    with node.daemon(*flags) as daemon:
        daemon.wait_for(is_settled, 120)
        yield node, daemon


def row(number):
    return f"#pairs tbody tr:nth-child({number})"


def move_clocks(node, daemon, seconds):
    """To this far ahead of the real ones. A running daemon would take the jump for a hang."""
    daemon.stop()
    node.meddle("later", seconds)
    daemon.start()


def next_test(node, daemon, seconds):
    """Moves the clocks, and waits for the first GPU's next test."""
    move_clocks(node, daemon, seconds)
    soonest = time.time() + seconds - MINUTE

    def is_tested(report):
        own = findings(report, name="rdma", gpu=node.host.gpus[0].address, mode="dmabuf")
        return own and all(unix_time(item["measured_at"]) > soonest for item in own)

    daemon.wait_for(is_tested, 60)


def unix_time(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def times_in(browser, selector):
    return [unix_time(text) for text in browser.each(f"{selector} time", "node.dateTime")]


def test_a_healthy_node_shows_nothing_red_and_every_pair_on_a_phone(browser, tmp_path):
    with healthy(tmp_path, 8) as (node, daemon):
        browser.open(daemon.address)
        assert browser.text("#verdict") == "Ready"
        assert "green" in browser.hues() and not browser.hues() & {"red", "amber"}
        assert "Bad address" not in browser.text("body") and browser.texts("#problems") == []
        assert "peermem mode is not available, which is normal" in browser.text("#notes")
        assert browser.driver.get_log("browser") == []
        loaded = browser.script("return performance.getEntriesByType('resource').map(entry => entry.name)")
        assert set(loaded) == {f"http://{daemon.address}/v1/{name}" for name in ("health", "history")}

        browser.emulate(width=390)
        for nic, gpu, text in zip(
            node.host.nics, node.host.gpus, browser.texts("#pairs tbody tr"), strict=True
        ):
            assert nic.name in text and gpu.address in text and "dmabuf" in text and "Passed" in text
        assert max(browser.each("body *", "node.getBoundingClientRect().right")) <= 390
        assert browser.script("return document.documentElement.scrollWidth") == 390


def test_a_result_that_a_job_has_kept_for_a_week_shows_its_age_and_why(browser, tmp_path):
    with healthy(tmp_path, 4) as (node, daemon):
        busy = node.host.gpus[1:]
        node.host.start_job(busy[0], name="train.py")
        for gpu in busy[1:]:
            node.host.write(f"{KFD}/proc/4242/vram_{gpu.kfd_id}", 8 << 30)
        next_test(node, daemon, WEEK + 3600)
        daemon.wait_for(lambda report: len(findings(report, name="rdma", reason="gpu_busy")) == 3)
        browser.open(daemon.address)
        assert "days" not in browser.text(row(1)) and browser.hues(row(1)) == {"green"}
        for number, gpu in enumerate(busy, 2):
            assert "Passed 7 days ago" in browser.text(row(number)) and "train.py" in browser.text(
                row(number)
            )
            assert "green" not in browser.hues(row(number))
            assert gpu.address in browser.text("#notes")


def test_a_slow_pair_says_when_it_began_and_its_fix_stays_selected(browser, tmp_path):
    with healthy(tmp_path, 2, "--floor-fail", 1, "--floor-warn", 1) as (node, daemon):
        node.standins.set("slow", rate=2e8, device="bnxt_re0", direction="to_gpu")
        earliest = int(time.time()) + 20 * MINUTE
        next_test(node, daemon, 20 * MINUTE)
        daemon.wait_for(has_reason("below_floor"), 60)
        latest = time.time() + 20 * MINUTE
        move_clocks(node, daemon, 40 * MINUTE)
        daemon.wait_for(has_reason("below_floor"))
        browser.open(daemon.address)
        assert browser.text("#verdict") == "Not ready" and "red" in browser.hues(row(1))
        for place in (row(1), "#problems"):
            (began,) = times_in(browser, place)
            assert earliest <= began <= latest
            assert re.search(r"for (19|2\d) min", browser.text(place))  # its clock may lag by a second

        fix = browser.text("#problems .fix span")
        browser.script("getSelection().selectAllChildren(document.querySelector('#problems .fix span'))")
        # The page's own timer brings another fault, which is listed above the selected one.
        node.host.set_port(node.host.nics[1], False)
        wait_until(lambda: "port_down" in browser.text("#problems article:first-of-type"))
        assert "Check link speed" in fix and browser.script("return getSelection().toString()") == fix


@pytest.mark.parametrize(
    ("reason", "title"), [("port_down", "Port down"), ("data_mismatch", "Data mismatch")]
)
def test_a_fault_that_has_ended_leaves_a_gap_and_a_dated_entry(browser, tmp_path, reason, title):
    with healthy(tmp_path, 2) as (node, daemon):
        if reason == "port_down":
            node.host.set_port(node.host.nics[0], False)
        else:
            node.standins.set("corrupt", device="bnxt_re0", direction="to_gpu")
            move_clocks(node, daemon, 20 * MINUTE)
        daemon.wait_for(has_reason(reason), 60)
        move_clocks(node, daemon, 30 * MINUTE)
        node.host.set_port(node.host.nics[0], True)
        node.standins.clear(keep="no_peermem")
        daemon.control("retest", "--wait")
        daemon.wait_for(is_settled, 60)

        browser.open(daemon.address)
        assert browser.text("#verdict") == "Ready" and "red" not in browser.hues()
        lines = browser.each("#rdma-charts figure", "node.querySelectorAll('polyline.inward').length")
        assert lines[0] >= 2 and lines[1] == 1
        entry = f"#timeline li[data-key^={reason}]"
        (text,) = browser.texts(entry)
        assert title in text and "ended" in text and "bnxt_re0" in text
        began, ended = times_in(browser, entry)
        assert abs(ended - began - (30 if reason == "port_down" else 10) * MINUTE) < 2 * MINUTE


def test_a_gpu_that_vanishes_keeps_its_row_and_its_nic_is_not_called_gone(browser, tmp_path):
    with healthy(tmp_path, 3) as (node, daemon):
        gpu = node.host.gpus[1]
        for path in (f"sys/bus/pci/devices/{gpu.address}", gpu.path, f"{KFD}/topology/nodes/2"):
            node.host.remove(path)
        daemon.wait_for(lambda report: len(report["gpus"]) == 2)
        browser.open(daemon.address)
        assert [browser.hues(row(number)) for number in (1, 2, 3)] == [{"green"}, {"red"}, {"green"}]
        for text in ("Missing GPU", gpu.address, "bnxt_re1", "up, 400 Gb/s"):
            assert text in browser.text(row(2))
        assert gpu.address in browser.text("#timeline")
        assert "bnxt_re1" not in browser.text("#problems, #since, #timeline")
        assert "bnxt_re1" not in json.dumps(
            json.loads(daemon.request("/v1/history")[1])["changed_since_last_pass"]
        )


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "hung"])
def test_with_no_answer_the_data_is_plainly_old_wherever_the_reader_is(browser, tmp_path, how):
    with healthy(tmp_path, 2) as (_, daemon):
        browser.open(daemon.address)
        browser.emulate(height=300)
        browser.script("scrollTo(0, 250)")
        assert browser.script("return scrollY") == 250 and "green" in browser.hues("main")
        daemon.process.send_signal(how)
        try:
            browser.refresh()
            assert browser.text("#verdict") == "No answer" and browser.hues("main") == set()
            assert "Everything below is old" in browser.text("#bar")
            assert browser.script("return document.elementFromPoint(600, 10).closest('#bar') !== null")
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        if how == signal.SIGKILL:
            daemon.process.wait()
        else:
            wait_until(lambda: browser.refresh() or browser.text("#verdict") == "Ready")
            assert "green" in browser.hues("main")


def test_counters_are_shown_and_every_state_has_aa_contrast(browser, tmp_path):
    with healthy(tmp_path, 4, "--storage-dir", tmp_path) as (node, daemon):
        daemon.wait_for(lambda report: not findings(report, name="storage", reason="not_tested_yet"), 120)
        node.host.write(f"{node.host.nics[0].port}/counters/port_xmit_discards", 1234)
        node.host.start_job(node.host.gpus[1])
        node.host.set_port(node.host.nics[2], False)
        node.host.write(f"{node.host.gpus[3].path}/current_link_width", 8)
        next_test(node, daemon, 20 * MINUTE)
        daemon.wait_for(lambda report: report["counters"] and has_reason("gpu_busy")(report))
        daemon.wait_for(has_reason("link_downtrained"))
        browser.open(daemon.address)
        assert browser.text("#counters tbody tr:first-child").split() == [
            "bnxt_re0",
            "send_discards",
            "1,234",
        ]
        assert str(tmp_path) in browser.text("#storage") and "direct" in browser.text("#storage")
        assert browser.hues("main") == {"red", "amber", "green", "blue", "purple"}
        assert_readable(browser)
    browser.refresh()
    assert browser.text("#verdict") == "No answer"
    assert_readable(browser)


def assert_readable(browser):
    papers = set()
    for scheme in ("light", "dark"):
        browser.emulate(scheme=scheme)
        papers |= set(browser.each("body", "getComputedStyle(node).backgroundColor"))
        contrasts = browser.contrasts()
        assert len(contrasts) > 100
        assert [(scheme, ratio, what) for ratio, least, what in contrasts if ratio < least] == []
    assert len(papers) == 2


def test_a_meeting_of_two_daemons_shows_in_the_page_and_the_metrics(browser, tmp_path):
    flags = ("--fabric-floor-warn", "0.01%", "--leaf", "leaf-7")
    with peer_daemons(nodes_on_wire(tmp_path, 2), *flags) as (daemon, _):
        report = daemon.wait_for(fabric_is("yes"), 120)
        peer = findings(report, name="fabric", direction="to_peer")[0]["peer"]
        browser.open(daemon.address)
        text = browser.text("#pairs .fabric")
        assert re.search(r"\d / \d", text) and f"with {peer}" in text and "leaf leaf-7" in text
        metrics = daemon.request("/metrics")[1]
        assert 'leaf="leaf-7"' in metrics and "peer=" not in metrics


def test_each_rail_shows_its_result_on_the_fabric(browser, tmp_path):
    def add_fabric(text):
        report = json.loads(text)
        rails = [
            {key: pair[key] for key in ("gpu", "nic", "nic_address", "port")} for pair in report["pairs"]
        ]
        met = {"name": "fabric", "peer": "gpu-18", "leaf": "leaf-7", "measured_at": report["probed_at"]}
        problem = {"message": "as planted", "fix": "Mend it.", "fault": "host"}
        passed = rails[0] | met | {"status": "pass", "mode": "dmabuf"}
        report["checks"] += [
            passed | {"direction": "to_peer", "gigabytes_per_second": 46.5},
            passed | {"direction": "from_peer", "gigabytes_per_second": 45.25},
            rails[1] | met | problem | {"status": "fail", "reason": "some_paths_fail", "blame": "fabric"},
            rails[2] | problem | {"name": "fabric", "status": "skipped", "reason": "no_idle_peer"},
        ]
        return json.dumps(report)

    with healthy(tmp_path, 3) as (_, daemon), relay(daemon, {"/v1/health": add_fabric}) as address:
        browser.open(address, width=390)
        passed, failed, waiting = browser.texts("#pairs .fabric")
        assert "46.5 / 45.3" in passed and "with gpu-18" in passed and "leaf leaf-7" in passed
        assert "Some paths fail" in failed and "the fabric is at fault" in failed
        assert "No idle peer" in waiting
        assert [browser.hues(f"{row(number)} .fabric") for number in (2, 3)] == [{"red"}, set()]
        assert browser.each("#pairs tbody tr", "node.className") == ["pass", "fail", "pass"]
        assert "bnxt_re1 with gpu-18" in browser.text("#problems")
        assert "no_idle_peer" not in browser.text("#problems")
        assert max(browser.each("body *", "node.getBoundingClientRect().right")) <= 390


def test_outside_text_stays_text(browser, node):
    markup = "<img src=x onerror=alert(1)>"
    node.host.start_job(node.host.gpus[0], name="<b>job</b>")
    node.host.write(f"{node.host.nics[0].path}/fw_ver", "<i>1</i>")
    with node.daemon("--node-name", markup) as daemon:
        daemon.wait_for(has_reason("gpu_busy"))
        browser.open(daemon.address)
        assert browser.text("#verdict") == "Cannot tell" and "red" not in browser.hues()
        assert markup in browser.text("h1")
        assert "<b>job</b>" in browser.text("#notes") and "<b>job</b>" in browser.text("#pairs")
        assert "<i>1</i>" in browser.text("#software")
        assert browser.texts("img, i") == []
