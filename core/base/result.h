#pragma once

#include <cerrno>
#include <expected>
#include <format>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace dmaready {

struct Error {
  std::string message;
  int code = 0;  // errno, where there was one
};

template <class T = void>
using Result = std::expected<T, Error>;

template <class... Args>
std::unexpected<Error> make_error(std::format_string<Args...> text, Args&&... args) {
  return std::unexpected(Error{std::format(text, std::forward<Args>(args)...)});
}

// "<operation>: <errno text>".
inline std::unexpected<Error> make_system_error(std::string_view operation, int code = errno) {
  return std::unexpected(
      Error{std::format("{}: {}", operation, std::generic_category().message(code)), code});
}

}  // namespace dmaready

// Returns early with the error of a failed std::expected.
#define DMAREADY_TRY(expression)                                                    \
  do {                                                                              \
    if (auto&& tried = (expression); !tried) return std::unexpected(tried.error()); \
  } while (false)
