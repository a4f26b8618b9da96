import pytest
from rigs.daemon import findings, run
from rigs.host import Host
from rigs.node import Node
from rigs.probes import faults, message, parent, probe

EMPTY_GID = ":".join(["0000"] * 8)


def warned(host):
    report = probe(host)
    assert {status for status, _, _ in faults(report)} <= {"warn"}
    return [(item["reason"], item["nic"]) for item in findings(report, status="warn") if "nic" in item]


@pytest.mark.parametrize(
    ("file", "value", "reason"),
    [
        ("../../net/{name}/mtu", 1500, "mtu_smaller"),
        ("fw_ver", "230.1.0.0", "firmware_differs"),
        ("ports/1/gids/0", "fe80:0000:0000:0000:0200:00ff:fe00:0001", "no_routable_address"),
    ],
)
def test_the_odd_one_out_warns_unless_all_are_alike(tmp_path, file, value, reason):
    host = Host.with_pairs(tmp_path, 3)
    for nic in host.nics:
        host.add_interface(nic, nic.name)
    for count, nic in enumerate(reversed(host.nics)):
        if count == 1:
            assert warned(host) == [(reason, "bnxt_re2")]
        host.write(f"{nic.path}/{file.format(name=nic.name)}", value)
    assert warned(host) == []


def test_a_bond_is_one_rail_at_one_members_rate(tmp_path):
    host = Host.with_pairs(tmp_path)
    second = host.add_function("absorbed", host.nics[0], 1)
    bond = "sys/devices/virtual/net/bond0"
    host.write(f"{bond}/bonding/slaves", "eth0 eth1")
    members = [host.add_interface(nic, f"eth{index}", speed=200000) for index, nic in enumerate(host.nics)]
    host.remove(parent(second.path))
    for member in members:
        host.link(f"{member}/master", bond)
        host.write(f"{member}/bonding_slave/mii_status", "up")
    assert warned(host) == []
    host.write(f"{members[0]}/bonding_slave/mii_status", "down")
    host.write(f"{members[0]}/speed", -1)
    assert warned(host) == [("bond_member_down", "bnxt_re0")]
    assert [pair["expected_gigabytes_per_second"] for pair in probe(host)["pairs"]] == [25]


def test_virtual_functions_warn_only_if_all_are_down_and_should_be_up(tmp_path):
    host = Host.with_pairs(tmp_path)
    shares = [host.add_function(f"share{number}", host.nics[0], number, virtual=True) for number in (1, 2)]
    host.set_port(shares[0], up=False)
    assert warned(host) == []
    host.set_port(shares[1], up=False)
    assert warned(host) == [("virtual_functions_down", "bnxt_re0")]
    for share in shares:
        host.add_interface(share, share.name, flags="0x1002")
    assert warned(host) == []


def test_in_switchdev_mode_a_virtual_function_is_tested(tmp_path):
    host = Host.with_pairs(tmp_path)
    share = host.add_function("share", host.nics[0], 1, virtual=True)
    host.write(f"{host.nics[0].port}/gids/0", EMPTY_GID)
    report = probe(host)
    assert ([pair["nic"] for pair in report["pairs"]], faults(report)) == (["share"], [])
    host.remove(share.path)
    assert [fault[:2] for fault in faults(probe(host))] == [("skipped", "nic_in_use")]


def test_a_slow_port_fails_and_is_still_measured(tmp_path):
    node = Node(tmp_path, 2)
    node.host.add_interface(node.host.nics[1], "eth1", speed=200000)
    code, report = node.check()
    assert code == 1
    assert "200 Gb/s" in findings(report, reason="port_slow", status="fail", nic="bnxt_re1")[0]["message"]
    assert findings(report, nic="bnxt_re1", mode="dmabuf", status="pass")
    assert node.check("--rail-rate", "200G")[0] == 0


@pytest.mark.parametrize("flag", ["--exclude", "--rails"])
def test_an_entry_that_matches_nothing_is_quoted(tmp_path, flag):
    host = Host.with_pairs(tmp_path, 2)
    host.add_interface(host.nics[0], "ens5f0np0")
    report = probe(host, flag, "ens5f0np0,bnxt-re1")
    assert message(report, "setting_unmatched") == f"{flag} 'bnxt-re1' matches no device on this node"
    assert {pair["nic"] for pair in report["pairs"]} == {"bnxt_re1" if flag == "--exclude" else "bnxt_re0"}
    assert (
        "0000:ee:00.1" in run("check", "--only", "topology", "--host-root", tmp_path, flag, "ee:00.1").stderr
    )


@pytest.mark.parametrize(
    ("rate", "code"),
    [("400G", 0), ("400", 0), ("400 Gb/sec", 0), ("400gbps", 0), ("800G", 1), ("50GB/s", 64), ("400000", 64)],
)
def test_a_rail_rate_is_in_gigabits(tmp_path, rate, code):
    root = Host.with_pairs(tmp_path).root
    assert run("check", "--only", "platform", "--host-root", root, "--rail-rate", rate).returncode == code
