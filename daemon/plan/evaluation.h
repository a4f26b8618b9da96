#pragma once

#include <span>
#include <vector>

#include "core/model/finding.h"

namespace dmaready {

// An answer and, unless it is yes, the finding that decided it, if there is one.
struct Evaluation {
  Tristate answer = Tristate::unknown;
  const Finding* why = nullptr;
};

// Findings that belong together, such as one GPU's.
using Evidence = std::vector<const Finding*>;

// What one finding says: yes if it works, no if it fails or is unsupported, and unknown if the fault is our
// own.
Evaluation evaluate_status(const Finding& finding);

// The worse of the two, and the better: no is worst, then unknown, then yes.
Evaluation combine_all(Evaluation one, Evaluation other);
Evaluation combine_any(Evaluation one, Evaluation other);

// What holds whatever the mode. A skip stands beside the result that it leaves in force.
Evaluation evaluate_common_findings(const Evidence& evidence);

// Yes needs a verified measurement in each direction, and nothing against the mode. `untried` is the answer
// for a direction that has no finding; if it names none, a skip of the whole test is given as the reason.
Evaluation evaluate_mode(const Evidence& evidence, Mode mode, std::span<const Direction> directions,
                         Evaluation untried = {});

// Whether the mode's data was shown to keep out of host memory.
Evaluation evaluate_directness(const Evidence& evidence, Mode mode);

// The bytes a second of a transfer that works.
std::optional<double> find_working_rate(const Evidence& evidence, Mode mode, Direction direction);

}  // namespace dmaready
