#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/problem.h"

namespace dmaready {

// What follows ".so." in the name of the file behind any links, such as "7.2.53211"; empty if nothing does.
std::string get_version_of_library(const std::filesystem::path& path);

// The files of this name in the directories that match the glob patterns.
std::vector<std::string> list_versions_descending(std::string_view soname,
                                                  std::span<const std::string_view> directories);

// A vendor's shared library. It stays loaded until exit, because GPU runtimes leave threads behind.
class Library {
 public:
  // The first of `sonames` that loads: from the loader's path, else the newest in the directories that match
  // the glob patterns. Otherwise runtime_missing.
  static Attempt<Library> load(std::span<const std::string_view> sonames,
                               std::span<const std::string_view> directories = {});

  // The first of `paths` that loads. The `sonames` are for the message.
  static Attempt<Library> load_first(std::span<const std::string_view> sonames,
                                     std::span<const std::string> paths);

  std::filesystem::path get_path() const;

  // Null if the library lacks it.
  template <class Function>
  void find(const char* symbol, Function*& slot) const {
    slot = reinterpret_cast<Function*>(get_address(symbol));
  }

  // The same, but a missing symbol makes complete() fail.
  template <class Function>
  void require(const char* symbol, Function*& slot) {
    find(symbol, slot);
    if (slot == nullptr) missing_ += (missing_.empty() ? "" : ", ") + std::string(symbol);
  }
  Attempt<> check_complete() const;

 private:
  explicit Library(void* handle) : handle_(handle) {}
  void* get_address(const char* symbol) const;

  void* handle_;
  std::string missing_;
};

}  // namespace dmaready
