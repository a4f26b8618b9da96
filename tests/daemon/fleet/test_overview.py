"""What `dmaready fleet` makes of the reports that it reads."""

import json

from rigs.daemon import findings, report_of, run
from rigs.mock_daemons import MockDaemons, figures, healthy, response, with_problem, with_rate
from rigs.node import Node, has_reason, is_ready


def read(daemons, *flags):
    """The exit status, the JSON and the text."""
    with MockDaemons(daemons) as mocks:
        arguments = ["fleet", *mocks.addresses, "--timeout=60", *flags]
        status, fleet = report_of(*arguments)
        text = run(*arguments)
    assert (text.returncode, text.stderr) == (status, "")
    return status, fleet, text.stdout


def states(node, test="loopback"):
    return [rail[test]["state"] for rail in node["rails"]]


def row(text, name):
    return next(line.split()[1:] for line in text.splitlines() if line.startswith(f"  {name}  "))


def test_a_healthy_fleet_is_one_line_and_a_map():
    status, fleet, text = read([healthy(f"gpu{number}") for number in (10, 9, 1)])
    assert (status, fleet["causes"], fleet["outliers"], fleet["minorities"]) == (0, [], [], [])
    assert [node["name"] for node in fleet["nodes"]] == ["gpu1", "gpu9", "gpu10"]
    assert text.startswith("READY: of 3 nodes, 3 ready.\n\nRails")
    assert row(text, "gpu9") == ["ready", *["49.0"] * 8]


def test_problems_come_first_grouped_by_cause_rail_and_leaf():
    down = [
        with_problem(healthy(f"down{n}"), rail, "port_down", leaf="leaf7") for n, rail in enumerate([2, 2, 5])
    ]
    corrupt = with_problem(with_problem(healthy("corrupt"), 0, "port_down"), 1, "data_mismatch")
    busy = with_problem(healthy("busy"), 3, "gpu_busy", "skipped", "unknown")
    new = with_problem(healthy("new"), 3, "not_tested_yet", "unknown", "unknown")
    status, fleet, text = read([healthy("well"), *down, corrupt, busy, new, response(b"", 404)])
    assert status == 1
    assert [(cause["state"], cause["reason"], len(cause["nodes"])) for cause in fleet["causes"]] == [
        ("not_ready", "data_mismatch", 1),
        ("not_ready", "port_down", 4),
        ("unreachable", "bad_reply", 1),
        ("untested", "not_tested_yet", 1),
        ("busy", "gpu_busy", 1),
    ]
    assert fleet["causes"][1]["by_rail"] == {"0": ["corrupt"], "2": ["down0", "down1"], "5": ["down2"]}
    assert fleet["causes"][1]["by_leaf"] == {"leaf7": ["down0", "down1", "down2"]}
    assert text.startswith(
        "NOT READY: of 8 nodes, 4 not ready, 1 unreachable, 1 untested, 1 busy, 1 ready.\n"
    )
    assert (
        "By rail: rail 2 on 2 nodes, rail 0 on 1 node, rail 5 on 1 node\n    By leaf: leaf7 on 3 nodes"
        in text
    )
    assert [row(text, "down0")[4], row(text, "busy")[4], row(text, "new")[4]] == ["FAIL", "busy", "?"]


def test_a_node_that_cannot_be_judged_is_neither_a_pass_nor_a_failure():
    busy = with_problem(healthy("busy"), 3, "gpu_busy", "skipped", "unknown")
    for other in (busy, response(b"", 500)):
        status, _, text = read([healthy("well"), other])
        assert (status, text.split(":")[0]) == (2, "CANNOT TELL")


def test_an_outlier_is_five_percent_and_three_mads_under_like_hardware():
    tight = [healthy(f"tight{n}") for n in range(3)]
    with_rate(tight[0], 3, 46.0)  # 6.1% under
    with_rate(tight[1], 3, 47.0)  # 4.1% under
    # Another card, which is slower and noisier: the median is 22, and three scaled MADs are 4.4.
    noisy = [healthy(f"noisy{n}", rate) for n, rate in enumerate([21, 21, 22, 23, 23])]
    for nic in (nic for report in noisy for nic in report["nics"]):
        nic["model"] = "15b3:101b"
    with_rate(noisy[0], 1, 18.0)
    with_rate(noisy[1], 6, 17.0)
    status, fleet, text = read(tight + noisy)
    assert [(one["node"], one["rail"], one["median"]) for one in fleet["outliers"]] == [
        ("noisy1", 6, 22),
        ("tight0", 3, 49),
    ]
    assert (status, fleet["minorities"], row(text, "tight0")[4]) == (0, [], "46.0<")
    assert "tight0 rail 3 (bnxt_re3): dmabuf to_gpu is 46.0 GB/s, 6% under the median of 49.0" in text


def test_minority_versions_mtus_and_counts():
    reports = [healthy(f"gpu{n}") for n in range(5)]
    reports[0]["kernel"]["release"] = "6.8.0"
    reports[1]["nics"][4]["versions"]["firmware"] = "229"
    for nic in reports[2]["nics"]:
        nic["ports"][0]["mtu"] = 1500
    for figure in figures(reports[2]):
        figure["details"]["mtu_bytes"] = 1024
    # A node that has never had its eighth pair can believe itself whole.
    for key in ("gpus", "nics", "pairs"):
        reports[3][key].pop()
    reports[3]["checks"] = [item for item in reports[3]["checks"] if item.get("nic") != "bnxt_re7"]
    _, fleet, text = read(reports)
    assert {(one["fact"], one["value"], *one["nodes"]) for one in fleet["minorities"]} == {
        ("kernel", "6.8.0", "gpu0"),
        ("NIC firmware", "229 and 231.2.63.0", "gpu1"),
        ("interface MTU", "1500", "gpu2"),
        ("RDMA MTU", "1024", "gpu2"),
        ("GPUs", "7", "gpu3"),
        ("rail ports", "7", "gpu3"),
    }
    assert "interface MTU: 1500 on 1 node, but 9000 on 4\n    Nodes: gpu2" in text


def test_a_large_fleet_has_a_mark_for_each_rail_and_figures_only_where_they_matter():
    reports = [healthy(f"gpu{n}") for n in range(40)]
    with_rate(reports[35], 0, 30)
    with MockDaemons(reports) as mocks:
        brief, whole = (
            run("fleet", *mocks.addresses, "--timeout=60", *more).stdout for more in ([], ["--all"])
        )
    assert (brief.count(" ready  "), whole.count(" ready  ")) == (1, 40)
    assert "\n  gpu35  <.......  gpu36  ........" in brief
    assert brief.startswith("READY: of 40 nodes, 40 ready. 1 is slower than like hardware.\n")


def test_nodes_of_one_name_are_told_apart():
    _, fleet, _ = read([healthy("localhost"), healthy("localhost")])
    assert [node["name"] for node in fleet["nodes"]] == [
        f"localhost ({n['address']})" for n in fleet["nodes"]
    ]


def test_a_report_with_names_from_a_later_release():
    later = with_problem(healthy("later"), 1, "a_later_reason", extra=[{"gpu": 1}])
    findings(later, name="storage")[0] |= {"name": "a_later_check", "status": "a_later_status"}
    status, fleet, _ = read([later])
    assert (status, [cause["reason"] for cause in fleet["causes"]]) == (1, ["a_later_reason"])
    assert fleet["causes"][0]["by_rail"] == {"1": ["later"]}


def test_a_real_daemon_keeps_its_rails_numbers_when_devices_vanish(tmp_path):
    node = Node(tmp_path, pairs=4)
    with node.daemon() as daemon:
        daemon.wait_for(lambda report: is_ready(report) and not has_reason("not_tested_yet")(report), 120)
        gpu, nic = node.host.gpus[1], node.host.nics[2]
        node.host.remove(f"sys/bus/pci/devices/{gpu.address}")
        node.host.remove(f"sys/class/infiniband/{nic.name}")
        node.host.remove(f"sys/bus/pci/devices/{nic.address}")
        daemon.wait_for(lambda report: len(report["gpus"]) == len(report["nics"]) == 3)
        status, fleet = report_of("fleet", daemon.address, "--timeout=60")
    assert (status, [state == "fail" for state in states(fleet["nodes"][0])]) == (
        1,
        [False, True, True, False],
    )
    assert list(fleet["causes"][0]["by_rail"]) == ["1", "2"]


def test_compare_shows_what_a_new_kernel_cost(tmp_path):
    saved = tmp_path / "before.json"
    assert read([healthy(f"gpu{n}") for n in range(7)], "--save", saved)[0] == 0
    after = [healthy(f"gpu{n}", 41.5 if n < 4 else 49) for n in (0, 1, 2, 3, 4, 5, 8)]
    for report in after[:4]:
        report["kernel"]["release"] = "6.14.0"
    with_rate(after[1], 2, 30)
    with_problem(after[5], 0, "port_down")
    status, fleet, text = read(after, "--compare", saved)
    assert status == 1
    assert "-> 6.14.0 on 4 nodes\n    dmabuf from_gpu: 49.0 -> 41.5 GB/s (-15.3%)" in text
    assert "or count on 2 nodes\n    dmabuf from_gpu: 49.0 -> 49.0 GB/s (+0.0%)" in text
    comparison = fleet["comparison"]
    assert comparison["states"] == [{"before": "ready", "after": "not_ready", "nodes": ["gpu5"]}]
    assert [(loss["node"], loss["rail"], loss["after"]) for loss in comparison["losses"]] == [("gpu1", 2, 30)]
    assert (comparison["added"], comparison["removed"]) == (["gpu8"], ["gpu6"])


def test_compare_follows_a_change_of_mode_and_of_names_and_can_replace_its_file(tmp_path):
    saved = tmp_path / "fleet.json"
    read([healthy("gpu0")], "--save", saved)
    after = json.loads(json.dumps(healthy("gpu0", 45)).replace("bnxt_re", "rocep"))
    for figure in figures(after, mode="dmabuf"):
        figure["mode"] = "peermem"
    with MockDaemons([after]) as mocks:
        first, second = (
            run("fleet", *mocks.addresses, "--compare", saved, "--save", saved) for _ in range(2)
        )
    assert "dmabuf to_gpu: 49.0 -> none GB/s" in first.stdout
    assert "peermem to_gpu: none -> 45.0 GB/s" in first.stdout
    assert "peermem to_gpu: 45.0 -> 45.0 GB/s" in second.stdout


def test_files_are_checked_before_any_daemon_is_asked(tmp_path):
    (tmp_path / "report.json").write_text(json.dumps(healthy("gpu0")))
    (tmp_path / "cut.json").write_text('{"schema": 1, "nodes": [{"name": "gpu0"}')
    with MockDaemons([healthy("gpu0")]) as mocks:
        for flag, file, words in [
            ("--compare", "report.json", "was not written by --save: it lists no nodes"),
            ("--compare", "cut.json", "is cut short"),
            ("--compare", "absent.json", "No such file"),
            ("--save", "absent/fleet.json", "No such file"),
            ("--html", ".", "is not a regular file"),
        ]:
            result = run("fleet", *mocks.addresses, flag, tmp_path / file)
            assert (result.returncode, result.stdout, words in result.stderr) == (64, "", True), result.stderr
        assert mocks.requests == []
