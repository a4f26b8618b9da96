#include "daemon/bundle/bundle.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <memory>

#include "core/base/files.h"

namespace dmaready {
namespace {

la_ssize_t append_to_string(archive* /*writer*/, void* text, const void* bytes, std::size_t count) {
  static_cast<std::string*>(text)->append(static_cast<const char*>(bytes), count);
  return static_cast<la_ssize_t>(count);
}

}  // namespace

void Bundle::add(const std::filesystem::path& path, Entry&& entry) {
  const auto relative = path.relative_path();
  if (relative.empty()) return;
  std::filesystem::path location = ".";
  for (const auto& part : relative.parent_path()) {
    location /= part;
    if (entries_.try_emplace(location, Entry{Type::directory}).first->second.type != Type::directory) return;
  }
  entries_.try_emplace(location / relative.filename(), std::move(entry));
}

Result<std::string> Bundle::pack() const {
  std::string bytes;
  const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(), archive_write_free);
  const auto problem = [&writer] {
    const char* const text = archive_error_string(writer.get());
    return make_error("packing the archive: {}", text == nullptr ? "failed" : text);
  };
  if (archive_write_set_format_gnutar(writer.get()) != ARCHIVE_OK ||
      archive_write_add_filter_gzip(writer.get()) != ARCHIVE_OK ||
      archive_write_set_bytes_in_last_block(writer.get(), 1) != ARCHIVE_OK ||
      archive_write_open(writer.get(), &bytes, nullptr, append_to_string, nullptr) != ARCHIVE_OK) {
    return problem();
  }
  const std::time_t now = std::time(nullptr);
  for (const auto& [path, entry] : entries_) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> header(archive_entry_new(),
                                                                          archive_entry_free);
    const bool regular = entry.type == Type::regular;
    const bool link = entry.type == Type::symlink;
    const std::size_t size = regular ? entry.text.size() : 0;
    archive_entry_set_pathname(header.get(), path.c_str());
    archive_entry_set_mode(header.get(), regular ? S_IFREG | 0644 : link ? S_IFLNK | 0777 : S_IFDIR | 0755);
    archive_entry_set_mtime(header.get(), now, 0);
    archive_entry_set_size(header.get(), static_cast<la_int64_t>(size));
    if (link) archive_entry_set_symlink(header.get(), entry.text.c_str());
    if (archive_write_header(writer.get(), header.get()) != ARCHIVE_OK ||
        archive_write_data(writer.get(), entry.text.data(), size) != static_cast<la_ssize_t>(size)) {
      return problem();
    }
  }
  if (archive_write_close(writer.get()) != ARCHIVE_OK) return problem();
  return bytes;
}

Result<> Bundle::save(const std::filesystem::path& file) const {
  const auto bytes = pack();
  DMAREADY_TRY(bytes);
  // The directory may be a shared one such as /tmp, so the draft is made where nobody else can reach it.
  const auto beside = ScratchDirectory::create_in(std::filesystem::absolute(file).parent_path());
  DMAREADY_TRY(beside);
  const auto draft = (*beside)->path / "archive";
  DMAREADY_TRY(replace_file(draft, *bytes));
  if (::rename(draft.c_str(), file.c_str()) != 0) return make_system_error(file.native());
  return {};
}

Result<> check_archive_path(const std::filesystem::path& file) {
  std::error_code ignored;
  if (file.empty() || std::filesystem::is_other(file, ignored) ||
      std::filesystem::is_directory(file, ignored)) {
    return make_error("'{}' is not a place for a regular file", file.native());
  }
  const auto directory = std::filesystem::absolute(file).parent_path();
  if (::access((directory / "").c_str(), W_OK) != 0)
    return make_system_error("cannot write in " + directory.native());
  return {};
}

}  // namespace dmaready
