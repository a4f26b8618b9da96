#pragma once

// Reading the API server's JSON.

#include <expected>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/base/json.h"
#include "core/base/text.h"
#include "daemon/kubernetes/client/api.h"

namespace dmaready {

// Parses a reply and hands it to `read`, which may throw.
template <class Read>
auto read_reply(std::string_view text, Read read) -> ApiResult<std::invoke_result_t<Read, const Json&>> {
  const auto keep = [](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > 64) throw std::invalid_argument("nested too deeply");
    if (event != Json::parse_event_t::key) return true;
    // These two are most of a Node's bytes.
    const auto& key = value.get_ref<const std::string&>();
    return key != "managedFields" && key != "images";
  };
  try {
    return read(Json::parse(text, keep));
  } catch (const std::exception& error) {
    return std::unexpected(
        ApiError{"unexpected reply from the API server: " + sanitize_text(error.what()).substr(0, 200)});
  }
}

// Kubernetes leaves out, or sends null for, whatever is empty.
inline const Json& get_member(const Json& object, std::string_view key) {
  static const Json kAbsent;
  const auto found = object.find(key);
  return found == object.end() ? kAbsent : *found;
}

inline std::string get_text_member(const Json& object, std::string_view key) {
  const Json& value = get_member(object, key);
  return value.is_null() ? "" : value.get<std::string>();
}

}  // namespace dmaready
