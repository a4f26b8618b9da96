#pragma once

#include <string>

#include <nlohmann/json_fwd.hpp>

namespace dmaready {

// A vendor's shared library that a test used.
struct LoadedLibrary {
  static constexpr const char* kName = "library";

  std::string name;     // such as "HIP"
  std::string path;     // as the loader found it
  std::string version;  // empty if it does not tell
  std::string stamp;    // read_file_stamp(path) at the time

  bool operator==(const LoadedLibrary&) const = default;
};

void to_json(nlohmann::json& out, const LoadedLibrary& library);
void from_json(const nlohmann::json& in, LoadedLibrary& library);

}  // namespace dmaready
