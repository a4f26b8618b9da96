#pragma once

#include <string>
#include <string_view>

namespace dmaready {

// Text as one word of a POSIX shell, whatever it holds.
inline std::string quote_for_shell(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

}  // namespace dmaready
