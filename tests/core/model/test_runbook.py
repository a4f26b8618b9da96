import re

from rigs.tools import SOURCE


def test_the_runbook_and_the_table_of_reasons_are_in_step():
    reasons = re.findall(r"  ROW\(\s*(\w+),", (SOURCE / "core/model/reasons.cpp").read_text())
    _, *entries = re.split(r"^### ", (SOURCE / "docs/runbook.md").read_text(), flags=re.MULTILINE)
    assert len(reasons) > 40
    assert [entry.split()[0] for entry in entries] == reasons
    for entry in entries:
        assert "**Confirm:**" in entry and "**Fix:**" in entry, entry
