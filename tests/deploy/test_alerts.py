"""The alert rules, under promtool."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml
from rigs.tools import SOURCE

CASES = Path(__file__).with_name("alerts_test.yaml")
RULES = yaml.safe_load((SOURCE / "deploy/monitoring/alerts.yaml").read_text())["groups"][0]["rules"]


def test_the_cases_pass():
    result = subprocess.run(["promtool", "test", "rules", CASES], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("rule", [rule for rule in RULES if "alert" in rule], ids=lambda rule: rule["alert"])
def test_each_alert_has_a_case_a_doc_and_a_runbook_link(rule):
    assert f'"{rule["alert"]}"' in CASES.read_text() + CASES.with_name("test_alert_stories.py").read_text()
    for page in ("monitoring", "runbook"):
        assert f"| `{rule['alert']}` |" in (SOURCE / f"docs/{page}.md").read_text(), page
    page, _, anchor = rule["annotations"]["runbook_url"].partition("#")
    assert page == "docs/runbook.md"
    # The runbook has a heading for each row of this table.
    known = re.findall(r"^    ROW\(\s*(\w+),", (SOURCE / "core/model/reasons.cpp").read_text(), re.MULTILINE)
    used = [
        name for names in re.findall(r'reason(?:=~?|!~)"([^"]+)"', rule["expr"]) for name in names.split("|")
    ]
    assert set(used) <= set(known)
    assert anchor in (*known, "first-steps") or "$labels.reason" in anchor


def test_the_runbook_opens_with_first_steps_and_places_each_fault_once():
    opening, _, rest = (SOURCE / "docs/runbook.md").read_text().partition("\n## Kernel")
    assert "\n## First steps\n" in opening
    placed = re.findall(r"\[`(\w+)`\]", opening.partition("## Which faults call for a drain")[2])
    assert len(placed) == len(set(placed)) > 20
    assert set(placed) <= set(re.findall(r"^### (\w+)", rest, re.MULTILINE))
