"""The manual names everything that the program has."""

import re

from rigs.daemon import run
from rigs.node import has_reason, is_ready
from rigs.peers import fabric_is, nodes_on_wire, peer_daemons
from rigs.tools import SOURCE

PAGES = [*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")]


def commands(*parents):
    listed = run(*parents, "--help").stdout.partition("Subcommands:")[2]
    names = re.findall(r"^  (\w+) ", listed, re.MULTILINE)
    return [found for name in names for found in commands(*parents, name)] if names else [parents]


def test_every_setting_is_listed_with_its_default():
    shown = run("serve", "--help").stdout.partition("Settings:")[2]
    defaults = {
        entry.split()[0]: (re.findall(r"\[(\S+)\]$", entry.strip().splitlines()[-1]) or [""])[0]
        for entry in shown.partition("\n\n")[0].split("\n  --")[1:]
    }
    page = (SOURCE / "docs/settings.md").read_text().partition("## Settings")[2]
    listed = dict(re.findall(r"^\| `([\w-]+)` \| (?:`(\S+)` \|)?", page, re.MULTILINE))
    assert listed == defaults
    assert len(listed) > 20


def test_every_command_and_flag_is_in_the_manual():
    mentioned = set(re.findall(r"--[\w-]+", "\n".join(page.read_text() for page in PAGES)))
    listed = (SOURCE / "docs/settings.md").read_text()
    for command in commands():
        assert re.search(rf"`dmaready {' '.join(command)}[ `]", listed), command
        own = run(*command, "--help").stdout.partition("Settings:")[0]
        flags = set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", own, re.MULTILINE)) - {"--help"}
        assert flags - mentioned == set(), command


def test_every_metric_is_listed_with_its_labels(tmp_path):
    node, peer = nodes_on_wire(tmp_path, 2)
    node.standins.set("crash", times=1)  # some metrics appear only once something has failed
    node.host.write(f"{node.host.nics[0].port}/counters/symbol_error", 0)
    unwritable = ("--publish=nfd", f"--nfd-file={tmp_path}/absent/file")
    with peer_daemons([node, peer], "--storage-dir", tmp_path, *unwritable) as (daemon, _):
        daemon.wait_for(fabric_is("yes"), 120)
        daemon.wait_for(lambda report: is_ready(report) and not has_reason("not_tested_yet")(report))
        metrics = daemon.request("/metrics")[1]
    page = (SOURCE / "docs/metrics.md").read_text()
    assert set(re.findall(r"^# TYPE (\w+)", metrics, re.MULTILINE)) == set(
        re.findall(r"`(dmaready_\w+)`", page)
    )
    for name, labels in re.findall(r"^(\w+)\{(.*)\}", metrics, re.MULTILINE):
        row = next(line for line in page.splitlines() if f"`{name}`" in line)
        assert all(f"`{label}`" in row for label in re.findall(r'(\w+)="', labels)), name


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([\w-]+))?\)", page.read_text()):
            file = page.parent / target if target else page
            assert file.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
    readme = (SOURCE / "README.md").read_text()
    assert [page.name for page in SOURCE.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
