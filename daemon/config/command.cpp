#include "daemon/config/command.h"

#include <cstdio>
#include <format>

namespace dmaready {

int report_error(int status, std::string_view message) {
  std::fputs(std::format("dmaready: {}\n", sanitize_text(message)).c_str(), stderr);
  return status;
}

Option make_json_option(bool& target) {
  return {"json", "", "", "Print the report as JSON", store(target, parse_switch)};
}

}  // namespace dmaready
