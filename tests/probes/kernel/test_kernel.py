import gzip
import os

import pytest
from rigs.host import RELEASE, Host
from rigs.probes import faults, message, probe

BOTH = "CONFIG_PCI_P2PDMA=y\nCONFIG_DMABUF_MOVE_NOTIFY=y"
BOOT = f"boot/config-{RELEASE}"
PLACES = [
    "proc/config.gz",
    "boot/config-{}",
    "usr/src/linux-{}/.config",
    "usr/src/linux/.config",
    "usr/lib/modules/{}/config",
    "usr/lib/ostree-boot/config-{}",
    "usr/lib/kernel/config-{}",
    "usr/src/linux-headers-{}/.config",
    "lib/modules/{}/build/.config",
]


def generated(options, version=RELEASE, end="# Kernel hacking"):
    return f"# Linux/x86 {version} Kernel Configuration\n# General setup\n{options}\n{end}"


def symbols(*names):
    return "\n".join(f"0000000000000000 T {name}" for name in names)


def kernel_with(root, files, release=RELEASE):
    host = Host(root, release)
    host.remove(f"boot/config-{release}")
    for path, text in files.items():
        host.write(path.format(release), text)
    return probe(host, only="kernel")


def answers(report):
    return report["kernel"]["p2pdma"], report["kernel"]["move_notify"]


def reasons(report):
    return [reason for _, reason, _ in faults(report)]


@pytest.mark.parametrize("place", PLACES)
def test_each_place_is_found_and_all_but_boot_mislead_applications(tmp_path, place):
    text = generated(BOTH)
    report = kernel_with(
        tmp_path, {place: gzip.compress(text.encode(), mtime=0) if place.endswith("gz") else text}
    )
    assert answers(report) == ("yes", "yes")
    assert report["kernel"]["source"] == "/" + place.format(RELEASE)
    assert reasons(report) == ([] if place.startswith("boot") else ["apps_misdetect_dmabuf"])


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (BOTH, ("yes", "yes")),
        ("\ufeff" + BOTH.replace("\n", "\r\n"), ("yes", "yes")),
        ("# CONFIG_PCI_P2PDMA is not set", ("no", "unknown")),
        ("CONFIG_PCI_P2PDMA=y", ("yes", "unknown")),
        (
            "# CONFIG_PCI_P2PDMA=y\nCONFIG_PCI_P2PDMA_X=y\nXCONFIG_DMABUF_MOVE_NOTIFY=y",
            ("unknown", "unknown"),
        ),
        (generated("CONFIG_PCI=y"), ("no", "no")),
        (generated("CONFIG_PCI_P2PDMA=y", end="CONFIG_DMA"), ("unknown", "unknown")),
        (generated("CONFIG_PCI_P2PDMA=y\nCONFIG_HSA_AMD_P2P=y"), ("yes", "yes")),
        (generated(BOTH, "6.8.0"), ("unknown", "unknown")),
        (gzip.compress(generated(BOTH).encode(), mtime=0)[:-6], ("unknown", "unknown")),
        (b"", ("unknown", "unknown")),
    ],
)
def test_a_config_is_believed_only_as_far_as_it_goes(tmp_path, text, wanted):
    assert answers(kernel_with(tmp_path, {BOOT: text})) == wanted


def test_options_that_are_off_are_named(tmp_path):
    report = kernel_with(tmp_path, {BOOT: generated("# CONFIG_PCI_P2PDMA is not set")})
    assert faults(report) == [
        ("unsupported", "p2pdma_disabled", None),
        ("unsupported", "move_notify_disabled", None),
    ]


def test_a_cut_file_gives_way_to_a_later_whole_one(tmp_path):
    report = kernel_with(tmp_path, {BOOT: generated("", end=""), PLACES[4]: generated(BOTH)})
    assert answers(report) == ("yes", "yes")


@pytest.mark.parametrize(
    ("release", "version", "place", "signature", "wanted"),
    [
        ("6.8.0-52-generic", "6.8.12", PLACES[1], "", "yes"),
        ("6.8.0-52-generic", "6.8.12", PLACES[3], "Ubuntu 6.8.0-52.53-generic 6.8.12", "yes"),
        ("6.8.0-52-generic", "6.8.12", PLACES[3], "Ubuntu 6.8.0-51.52-generic 6.8.12", "unknown"),
        ("6.12.122+deb12-amd64", "6.12.63", PLACES[1], "", "unknown"),
        ("5.14.0-611.el9.x86_64", "5.14.0-284.el9.x86_64", PLACES[3], "", "unknown"),
    ],
)
def test_a_config_must_be_of_the_running_kernel(tmp_path, release, version, place, signature, wanted):
    text = generated(f'CONFIG_VERSION_SIGNATURE="{signature}"\n{BOTH}', version)
    assert answers(kernel_with(tmp_path, {place: text}, release))[0] == wanted


@pytest.mark.parametrize(
    ("names", "wanted"),
    [
        (["dma_pci_p2pdma_supported", "dma_buf_move_notify", "_etext"], ("no", "unknown")),
        (["pci_p2pdma_distance_many.cold", "__pfx_dma_buf_invalidate_mappings", "_etext"], ("no", "unknown")),
        (["pci_p2pdma_distance_many", "dma_buf_invalidate_mappings\t[module]"], ("yes", "yes")),
        (["_stext", "dma_pci_p2pdma_supported"], ("unknown", "unknown")),
    ],
)
def test_symbols_count_only_by_their_whole_name(tmp_path, names, wanted):
    assert answers(kernel_with(tmp_path, {"proc/kallsyms": symbols(*names)})) == wanted


@pytest.mark.parametrize("release", ["7.1.0", RELEASE])
def test_a_kernel_without_the_option_has_move_notify_and_misleads_perftest(tmp_path, release):
    files = {PLACES[1]: generated("CONFIG_PCI_P2PDMA=y", release)}
    if release == RELEASE:
        files["proc/kallsyms"] = symbols("dma_buf_invalidate_mappings")
    report = kernel_with(tmp_path, files, release)
    assert answers(report) == ("yes", "yes")
    assert "perftest" in message(report, "apps_misdetect_dmabuf")


@pytest.mark.parametrize(
    ("release", "unsafe"),
    [
        ("5.14.0-687.5.1.el9_8.x86_64", True),
        ("6.12.0-211.7.3.el10_2.x86_64", True),
        ("5.14.0-6870.1.el9_8.x86_64", False),
        ("6.12.0-211.el10.x86_64", False),
    ],
)
def test_kernels_that_corrupt_memory_are_flagged(tmp_path, release, unsafe):
    assert reasons(probe(Host(tmp_path, release), only="kernel")) == ["kernel_p2pdma_unsafe"] * unsafe


def test_a_bomb_a_fifo_and_a_link_loop_are_refused(tmp_path):
    host = Host(tmp_path)
    host.write("proc/config.gz", gzip.compress(bytes(32 << 20), 1, mtime=0))
    host.remove(BOOT)
    os.mkfifo(tmp_path / BOOT)
    (tmp_path / "proc/kallsyms").symlink_to("/proc/kallsyms")
    seen = message(probe(host, only="kernel"), "kernel_config_unreadable")
    for cause in ("inflates to more than 4 MiB", "not a regular file", "Too many levels of symbolic links"):
        assert cause in seen
