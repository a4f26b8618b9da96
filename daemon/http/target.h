#pragma once

// The part of a URL that a request line holds.

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/result.h"

namespace dmaready {

// Its text is decoded.
struct HttpTarget {
  std::string path;
  std::vector<std::pair<std::string, std::string>> query;
};

Result<HttpTarget> parse_target(std::string_view text);

// Text made safe as one segment of a path, or one side of a query's parameter.
std::string escape_url(std::string_view text);

}  // namespace dmaready
