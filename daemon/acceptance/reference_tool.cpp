#include "daemon/acceptance/reference_tool.h"

#include <utility>

#include "core/base/text.h"

namespace dmaready {
namespace {

constexpr Seconds kHelpTimeout{20};

// What a program prints, whatever its exit status: perftest answers --help with 1.
Result<std::string> query_program(const std::string& program, const std::string& flag) {
  const auto child = Child::start({{program, flag}});
  if (!child && child.error().code == ENOENT) return make_error("{} is not installed", program);
  DMAREADY_TRY(child);
  std::string output;
  const auto ending = (*child)->watch(kHelpTimeout, [&output](std::string& answer) {
    output += std::exchange(answer, {});
    return true;
  });
  if (ending == Child::ChildOutcome::exited && !trim(output).empty()) return output;
  return make_error("{} {} gave no answer, and {}: {}", program, flag, (*child)->describe_exit(),
                    (*child)->get_last_output());
}

}  // namespace

ReferenceTool::ReferenceTool(std::string tool_name, std::string tool_program, const std::string& listing_flag)
    : name(std::move(tool_name)),
      program(std::move(tool_program)),
      version(query_program(program, "--version").transform([](const std::string& text) {
        return sanitize_text(split(text, '\n').front());
      })),
      listing_(version ? query_program(program, listing_flag).value_or("") : "") {}

Result<> ReferenceTool::require_feature(std::string_view feature) const {
  if (listing_.contains(feature)) return {};
  return make_error("this {} was built without {}", name, feature);
}

}  // namespace dmaready
