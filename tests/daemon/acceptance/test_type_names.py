"""dmaready-acceptance links every library, so no two of them may define a type of the same name."""

import re
from collections import defaultdict

from rigs.tools import SOURCE

DEFINITION = re.compile(r"^(?:struct|class|enum class|enum) (\w+)(?: final)?(?: : [^;{]*)? \{", re.MULTILINE)
NAMESPACE = re.compile(r"^namespace (\S+) \{", re.MULTILINE)


def test_no_two_headers_define_the_same_type():
    """The linker would silently give both types one destructor."""
    headers = defaultdict(set)
    for library in ("core", "probes", "benchmarks", "daemon"):
        for header in (SOURCE / library).rglob("*.h"):
            text = header.read_text()
            for found in DEFINITION.finditer(text):
                headers[(*NAMESPACE.findall(text, 0, found.start())[-1:], found[1])].add(header)
    assert headers and not {name: files for name, files in headers.items() if len(files) > 1}
