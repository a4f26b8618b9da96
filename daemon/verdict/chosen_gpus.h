#pragma once

// The answer for some GPUs alone, such as those of one job.

#include <set>
#include <string>
#include <vector>

#include "daemon/verdict/report.h"

namespace dmaready {

// The option --gpu. `ids` stays empty if it is not given.
Option make_gpu_list_option(std::vector<std::string>& ids, std::string help);
Result<std::vector<std::string>> parse_gpu_list(std::string_view text);

// Each id is an index, a PCI address or a render node. The address may be that of a GPU that is missing.
Result<std::set<PciAddress>> choose_gpus(const Report& report, const std::vector<std::string>& ids);

// The report, less what concerns only other GPUs and their rails. Its verdict is the fold of those that these
// GPUs have on the whole node, since a GPU is also judged beside its siblings.
Report filter_report(const Report& whole, const std::set<PciAddress>& gpus);

}  // namespace dmaready
