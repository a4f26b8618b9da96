#include "probes/kernel/kernel_config.h"

#include <zlib.h>

#include <format>
#include <memory>
#include <ranges>

#include "core/base/text.h"

namespace dmaready {
namespace {

Result<std::string> gunzip(std::string_view bytes) {
  z_stream stream{};
  if (::inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) return make_error("zlib did not start");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, ::inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  std::string text;
  std::array<char, 65536> chunk;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = chunk.size();
    status = ::inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) return make_error("its gzip data is damaged or cut short");
    text.append(chunk.data(), chunk.size() - stream.avail_out);
    if (text.size() > kMaxKernelConfigBytes) {
      return make_error("it inflates to more than {}", format_bytes(kMaxKernelConfigBytes));
    }
  }
  return text;
}

std::optional<std::string_view> extract_between(std::string_view line, std::string_view head,
                                                std::string_view tail) {
  if (!line.starts_with(head) || !line.substr(head.size()).ends_with(tail)) return std::nullopt;
  return line.substr(head.size(), line.size() - head.size() - tail.size());
}

// "Ubuntu 6.8.0-52.53-generic 6.8.12" is of the release 6.8.0-52-generic.
std::string release_in_signature(std::string_view signature) {
  const auto words = split(signature, ' ');
  const auto parts = words.size() < 2 ? words : split(words[1], '-');
  if (parts.size() < 3) return {};
  const auto abi = parts[1].substr(0, parts[1].find('.'));
  return std::format("{}-{}-{}", parts[0], abi, words[1].substr(parts[2].data() - words[1].data()));
}

void record_option(KernelConfig& config, std::string_view name, Tristate state) {
  if (name == "PCI_P2PDMA") config.p2pdma = state;
  if (name == "DMABUF_MOVE_NOTIFY") config.move_notify = state;
  if (name == "HSA_AMD_P2P") config.hsa_amd_p2p = state;
}

// Kconfig opens every file with the menu "General setup", and puts "Kernel hacking" after all drivers.
Result<KernelConfig> parse_config_text(std::string_view text) {
  KernelConfig config;
  bool has_first_menu = false;
  bool has_last_menu = false;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  for (const std::string_view line : split(text, '\n')) {
    if (const auto on = extract_between(line, "CONFIG_", "=y")) {
      record_option(config, *on, Tristate::yes);
    } else if (const auto unset = extract_between(line, "# CONFIG_", " is not set")) {
      record_option(config, *unset, Tristate::no);
    } else if (const auto off = extract_between(line, "CONFIG_", "=n")) {
      record_option(config, *off, Tristate::no);
    } else if (const auto header = extract_between(line, "# Linux/", " Kernel Configuration")) {
      config.version = header->substr(header->rfind(' ') + 1);
    } else if (const auto signature = extract_between(line, "CONFIG_VERSION_SIGNATURE=\"", "\"")) {
      config.release = release_in_signature(*signature);
    } else if (const auto salt = extract_between(line, "CONFIG_BUILD_SALT=\"", "\"");
               salt && config.release.empty()) {
      config.release = *salt;
    }
    has_first_menu |= line == "# General setup";
    has_last_menu |= line == "# Kernel hacking" || line == "# end of Kernel hacking";
  }
  if (has_first_menu && !has_last_menu) return make_error("it is cut short");
  config.whole = has_last_menu && (has_first_menu || !config.version.empty());
  return config;
}

}  // namespace

std::optional<KernelVersion> parse_kernel_version(std::string_view text) {
  const auto numbers = split(text.substr(0, text.find_first_not_of("0123456789.")), '.');
  if (numbers.size() < 2) return std::nullopt;
  KernelVersion version{};
  for (auto&& [component, digits] : std::views::zip(version, numbers)) {
    const auto number = parse_number<int>(digits);
    if (!number) return std::nullopt;
    component = *number;
  }
  return version;
}

Result<KernelConfig> parse_kernel_config(std::string_view bytes) {
  if (!bytes.starts_with("\x1f\x8b")) return parse_config_text(bytes);
  const auto text = gunzip(bytes);
  DMAREADY_TRY(text);
  return parse_config_text(*text);
}

bool describes_release(const KernelConfig& config, std::string_view release, bool named) {
  const auto built = parse_kernel_version(config.version);
  const auto running = parse_kernel_version(release);
  if (!built || config.release == release) return true;
  if (!running) return named;
  if (!named) return *built == *running && release.starts_with(config.version);
  // Debian and Ubuntu call every patch level 0 in the release, and give the true one in the header.
  return *built == *running || KernelVersion{(*built)[0], (*built)[1], 0} == *running;
}

}  // namespace dmaready
