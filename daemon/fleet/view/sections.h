#pragma once

// What the terminal and the HTML file both say, in plain text.

#include <string>
#include <vector>

#include "daemon/fleet/fleet.h"

namespace dmaready::fleet {

enum class Severity { good, bad, doubtful, plain };
DMAREADY_NAMES(Severity, "good", "bad", "doubtful", "plain")

struct SectionLine {
  std::string text;
  std::vector<std::string> names;  // follow the text; a view may cut the list short
};

struct SectionEntry {
  SectionLine head;
  std::vector<SectionLine> lines;
};

struct Section {
  std::string title;
  Severity tone = Severity::plain;
  std::vector<SectionEntry> entries;
};

// The verdict, and how many nodes are in each state.
std::string format_headline(const Fleet& fleet);
Severity get_severity(Tristate verdict);
Severity get_severity(NodeState state);
std::string_view describe_state(NodeState state);

// Problems first. None is empty.
std::vector<Section> make_sections(const Fleet& fleet);

// GB/s to one decimal place, or to two digits if it is under 1.
std::string format_rate(double gigabytes_per_second);

}  // namespace dmaready::fleet
