"""The worker publishes only verified figures, and says direct only on evidence."""

import errno
import os

import pytest
from rigs.standins import LIBRARIES
from rigs.storage import outline

POSIX = {"posix write": "pass", "posix read": "pass"}
DIRECT = {"direct write": "pass", "direct read": "pass"}
COUNTING = {"LD_LIBRARY_PATH": f"{LIBRARIES / 'counting'}:{LIBRARIES}"}  # hipFile 0.5
both_vendors = pytest.mark.parametrize("vendor", ["amd", "nvidia"])


def of_mode(findings, mode):
    return [item for item in findings if item.get("mode") == mode]


@both_vendors
def test_a_healthy_node_is_direct(node, vendor):
    findings = node.work(vendor)
    assert outline(findings) == POSIX | DIRECT
    for item in findings:
        assert item["direct"] == ("yes" if item["mode"] == "direct" else "no")
        assert item["details"]["bytes"] == 4 << 20
        assert item["gigabytes_per_second"] == pytest.approx((4 << 20) / item["duration_seconds"] / 1e9)
    assert node.bounced_requests() == []


@pytest.mark.parametrize("block", [4096, 3 << 20])
@pytest.mark.parametrize("directions", [["randread"], ["randwrite", "read"], ["read", "write", "randwrite"]])
def test_any_shape_of_job(node, directions, block):
    findings = node.work(directions=directions, block_bytes=block, file_bytes=3 * block, threads=3)
    assert outline(findings) == {
        f"{mode} {way}": "pass" for mode in ("posix", "direct") for way in directions
    }
    assert {item["details"]["bytes"] for item in findings} == {9 * block}


def test_a_file_larger_than_one_round_is_verified_to_its_end(node):
    shape = {"threads": 1, "block_bytes": 4096, "file_bytes": 4100 * 4096, "modes": ["direct"]}
    (finding,) = node.work(directions=["randread"], **shape)
    assert finding["details"]["bytes"] == 4100 * 4096
    node.standins.set("storage_result", direction="read", result=4096, after=4100)
    assert outline(node.work(directions=["read"], **shape)) == {"direct read": "data_mismatch"}


@both_vendors
@pytest.mark.parametrize("fault", ["storage_corrupt", "storage_nothing"])
@pytest.mark.parametrize("directions", ["read", "write", "read,write"])
@pytest.mark.parametrize("modes", [["direct", "posix"], ["direct"]])
def test_wrong_data_is_laid_at_the_right_door(node, vendor, fault, directions, modes):
    node.standins.set(fault, direction=directions)
    findings = of_mode(node.work(vendor, modes=modes, threads=1, file_bytes=1 << 20), "direct")
    assert outline(findings) == DIRECT | {f"direct {way}": "data_mismatch" for way in directions.split(",")}
    assert all(("gigabytes_per_second" in item) == (item["status"] == "pass") for item in findings)


def test_corruption_is_told_while_other_threads_are_still_at_work(node):
    node.may_leak = True
    node.standins.set("storage_corrupt", direction="write", calls=1)
    job = node.job(modes=["direct"], directions=["write"], duration_seconds=3600)
    job["gpus"] = [{"address": gpu.address} for gpu in node.host.gpus]
    with node.talk(job) as (replies, _):
        first = next(reply["observation"] for reply in replies if "observation" in reply)
    assert first["reason"] == "data_mismatch"


@pytest.mark.parametrize(("protocol", "lifted"), [("rdma", "yes"), ("tcp", "no")])
def test_hipfiles_filesystem_check_is_lifted_only_for_nfs_over_rdma(node, protocol, lifted):
    device, table = node.directory.stat().st_dev, node.path / "mountinfo"
    table.write_text(
        f"20 1 {os.major(device)}:{os.minor(device)} / {node.directory} rw - nfs4 a:/ rw,proto={protocol}\n"
        "21 1 0:999 / /elsewhere rw - nfs4 b:/ rw,proto=rdma\n"
    )
    inside = f'mount --bind {table} /proc/$$/mountinfo && exec "$0" 3>&1 1>&2'
    node.work(
        env={"HIPFILE_UNSUPPORTED_FILE_SYSTEMS": "true"}, before=f"exec unshare -rm sh -c '{inside}' \"$0\""
    )
    assert [value for worker in node.standins.workers() for value in worker.values("any filesystem")] == [
        lifted
    ]


@pytest.mark.parametrize("copy", ["upload", "download"])
def test_posix_mode_checks_what_reaches_the_gpu(node, copy):
    node.standins.set("copy_nothing", direction=copy)
    findings = node.work(modes=["posix"], threads=1, file_bytes=1 << 20)
    assert outline(findings) == {"posix write": "data_mismatch", "posix read": "data_mismatch"}


@both_vendors
def test_right_data_through_the_fallback_is_not_direct(node, vendor):
    node.standins.set("storage_bounces")
    findings = node.work(vendor, COUNTING)
    assert outline(findings) == POSIX | {"direct": "storage_bounced"}
    assert (findings[-1]["status"], findings[-1]["direct"]) == ("unsupported", "no")
    if vendor == "amd":
        assert node.bounced_requests() == [4096]


@pytest.mark.parametrize(
    ("result", "code"), [(-5030, 0), (-1, errno.ENODEV), (-1, errno.ENOTTY), (-1, errno.EREMOTEIO)]
)
def test_a_refusal_leaves_the_posix_figure_and_never_runs_the_fallback(node, result, code):
    node.standins.set("storage_refuses", result=result, errno=code)
    findings = node.work()
    assert outline(findings) == POSIX | {"direct": "storage_bounced"}
    assert node.bounced_requests() == []


@both_vendors
def test_inherited_settings_cannot_allow_the_fallback(node, vendor):
    settings = node.path / "cufile.json"
    settings.write_text('// ours\n{"properties": {"allow_compat_mode": true, "use_pci_p2pdma": true}}')
    env = {
        f"{name}_{kind}_COMPAT_MODE": "true" for name in ("HIPFILE", "CUFILE") for kind in ("ALLOW", "FORCE")
    }
    env |= COUNTING | {"HIPFILE_STATS_LEVEL": 0, "CUFILE_ENV_PATH_JSON": settings}
    assert {item["direct"] for item in of_mode(node.work(vendor, env), "direct")} == {"yes"}
    assert node.bounced_requests() == []
    if vendor == "nvidia":
        assert '"use_pci_p2pdma":true' in node.standins.workers()[0].values("cufile.json")[0]


@pytest.mark.parametrize("text", ["", "[1]", '{"properties": 3}', "{"])
def test_a_damaged_cufile_json_is_set_aside(node, text):
    (node.path / "cufile.json").write_text(text)
    assert outline(node.work("nvidia", {"CUFILE_ENV_PATH_JSON": node.path / "cufile.json"})) == POSIX | DIRECT


def test_a_hipfile_without_counters_is_proved_by_the_misaligned_read(node):
    node.standins.set("storage_keeps_fallback")
    (finding,) = of_mode(node.work(), "direct")
    assert (finding["status"], finding["direct"]) == ("unknown", "unknown")


@both_vendors
def test_counters_that_miss_the_requests_prove_nothing(node, vendor):
    node.standins.set("storage_counts_nothing")
    assert {(item["status"], item["direct"]) for item in of_mode(node.work(vendor, COUNTING), "direct")} == {
        ("warn", "unknown")
    }


@both_vendors
def test_the_fallback_runs_when_asked_for_and_is_labelled(node, vendor):
    node.standins.set("no_nvidia_fs")
    findings = node.work(vendor, modes=["bounced"])
    assert outline(findings) == {"bounced write": "storage_bounced", "bounced read": "storage_bounced"}
    assert all(item["direct"] == "no" and item["gigabytes_per_second"] > 0 for item in findings)
    assert node.bounced_requests()


@pytest.mark.parametrize(
    ("result", "code", "text"),
    [(0, 0, "returned 0"), (-1, errno.EIO, "Input/output"), (-999, 0, "error 999"), (-5011, 0, "(5011)")],
)
def test_an_error_in_one_direction_leaves_the_other(node, result, code, text):
    node.standins.set("storage_result", direction="write", result=result, errno=code, after=3)
    findings = node.work()
    assert outline(findings) == POSIX | DIRECT | {"direct write": "io_error"}
    assert text in findings[-1]["message"]
