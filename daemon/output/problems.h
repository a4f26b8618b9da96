#pragma once

#include <optional>
#include <string>

#include "daemon/output/style.h"
#include "daemon/verdict/report.h"

namespace dmaready {

// One calm sentence, for a finding that healthy nodes have too, such as an absent peermem. Nothing for any
// other finding, nor for one that is why the node is not ready.
std::optional<std::string> format_informational_note(const Report& report, const Finding& finding);

// Each problem but those, the worst first, with its devices and its fix. Those that differ only in their
// device are told once.
std::string format_problem_list(const Report& report, Style style);

// The calm notes, each once.
std::string format_note_list(const Report& report, Style style);

}  // namespace dmaready
