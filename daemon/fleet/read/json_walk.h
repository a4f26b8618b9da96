#pragma once

// Reads JSON without building it, so that the cost of a document is what the reader keeps of it.

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "core/base/result.h"

namespace dmaready {

// The start of an object, a string or a number. Arrays are passed through, and add nothing to the path.
struct JsonItem {
  enum class Kind { object, text, number };

  Kind kind;
  std::span<const std::string> path;  // the keys that lead to it; never empty
  std::string_view text;
  double number = 0;

  // The key at this depth, or "".
  std::string_view key(std::size_t depth) const {
    return depth < path.size() ? std::string_view(path[depth]) : std::string_view();
  }
  bool is_container_start(std::size_t depth) const { return kind == Kind::object && path.size() == depth; }
  // A count, a port or an index; 0 if it is none.
  int to_integer() const { return number >= 0 && number <= 1e9 ? static_cast<int>(number) : 0; }
};

// `visit` returns false when the document holds more than it will keep.
Result<> walk_json(std::string_view document, const std::function<bool(const JsonItem&)>& visit);

}  // namespace dmaready
