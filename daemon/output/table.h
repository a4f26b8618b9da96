#pragma once

// A report for a person.

#include <string>
#include <string_view>

#include "daemon/output/style.h"
#include "daemon/verdict/report.h"

namespace dmaready {

// "gpu-node: NOT READY: A NIC port is down: ...". It ends in a line break.
std::string format_verdict_line(const std::string& node, Tristate ready, std::string_view summary,
                                Style style);
std::string format_verdict_line(const Report& report, Style style);

// The same for some checks alone: "rdma: FAIL: ...".
std::string format_checks_line(const Report& report, const std::set<Check>& checks, Tristate answer,
                               Style style);

// The same for an answer that is not the report's own.
std::string check_line(Check check, Tristate answer, std::string_view why, Style style);

// What needs attention, the devices, the measurements, and what else was found.
std::string format_report_table(const Report& report, const Kinds& kinds, Style style,
                                bool all_devices = false);

// The verdict comes first, and again at the end: there the eye rests, and `tail -n 1` finds it.
std::string surround_with_verdict(std::string_view line, std::string_view body);

// The table between the node's verdicts.
std::string format_report(const Report& report, const Kinds& kinds, Style style);

}  // namespace dmaready
