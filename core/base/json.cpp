#include "core/base/json.h"

namespace dmaready {

Json parse_json(std::string_view text) {
  return Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
    constexpr int kMaxNestingDepth = 32;
    if (depth > kMaxNestingDepth) throw std::invalid_argument("nested too deeply");
    return true;
  });
}

}  // namespace dmaready
