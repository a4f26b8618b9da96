// Diverts the C library's calls on /dev/kfd, render nodes and their sysfs. Each open device is a memfd, known
// by its inode because libdrm duplicates descriptors.

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>

#include "tests/rigs/kfd/driver.h"
#include "tests/standins/standin.h"

namespace {

constexpr int kDrmMajor = 226;
constexpr int kKfdMajor = 235;

struct OpenDevices {
  std::mutex mutex;
  std::map<std::pair<dev_t, ino_t>, dev_t> numbers;
};

OpenDevices& open_devices() {
  // Never destroyed: the runtime's threads outlive exit().
  static const auto state = std::ref(*std::make_unique<OpenDevices>().release());
  return state;
}

std::optional<dev_t> device_of(int descriptor) {
  struct stat status{};
  if (::syscall(SYS_fstat, descriptor, &status) != 0) return std::nullopt;
  const std::scoped_lock lock(open_devices().mutex);
  const auto entry = open_devices().numbers.find({status.st_dev, status.st_ino});
  return entry != open_devices().numbers.end() ? std::optional(entry->second) : std::nullopt;
}

std::string redirected(std::string_view path) {
  constexpr std::string_view kVirtual = "/sys/devices/virtual/kfd/";
  if (path.starts_with(kVirtual))
    return kfd::root().append("/sys/class/kfd/").append(path.substr(kVirtual.size()));
  for (const auto* prefix : {"/dev/kfd", "/dev/dri", "/sys/dev/char/226:", "/sys/module/amdgpu"}) {
    if (path.starts_with(prefix)) return kfd::root().append(path);
  }
  return std::string(path);
}

std::optional<int> number_after(std::string_view prefix, const char* path) {
  if (!std::string_view(path).starts_with(prefix)) return std::nullopt;
  return static_cast<int>(std::strtol(path + prefix.size(), nullptr, 10));
}

int open_file(const char* path, int flags, mode_t mode = 0) {
  return static_cast<int>(::syscall(SYS_openat, AT_FDCWD, redirected(path).c_str(), flags, mode));
}

// The real kernel decides first, on the file under the root, whether the device is there and may be opened.
int open_device(const char* path, int flags, dev_t number) {
  if (!dmaready::Descriptor(open_file(path, O_RDWR | O_CLOEXEC))) return -1;
  const int error = standin::enter(path);
  standin::note("node", path);
  if (error != 0) {
    errno = error;
    return -1;
  }
  const int file = ::memfd_create(path, (flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0);
  struct stat status{};
  if (::syscall(SYS_fstat, file, &status) != 0) return -1;
  const std::scoped_lock lock(open_devices().mutex);
  open_devices().numbers[{status.st_dev, status.st_ino}] = number;
  return file;
}

int open_text(const std::string& text) {
  const int file = ::memfd_create("text", MFD_CLOEXEC);
  if (::pwrite(file, text.data(), text.size(), 0) < 0) kfd::die("no memory for a file");
  return file;
}

template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

extern "C" {

int open(const char* path, int flags, ...) {
  std::va_list rest;
  va_start(rest, flags);
  const auto mode = va_arg(rest, mode_t);
  va_end(rest);
  if (std::string_view(path) == "/dev/kfd") return open_device(path, flags, makedev(kKfdMajor, 0));
  if (const auto node = number_after("/dev/dri/renderD", path)) {
    return open_device(path, flags, makedev(kDrmMajor, *node));
  }
  if (const auto descriptor = number_after("/proc/self/fdinfo/", path)) {
    if (const auto device = device_of(*descriptor); device && major(*device) == kDrmMajor) {
      return open_text(kfd::fdinfo(static_cast<int>(minor(*device)), kfd::inode_of(*descriptor)));
    }
  }
  return open_file(path, flags, mode);
}

FILE* fopen(const char* path, const char* mode) {
  static const auto real = next<FILE*(const char*, const char*)>("fopen");
  return real(redirected(path).c_str(), mode);
}

DIR* opendir(const char* path) {
  static const auto real = next<DIR*(const char*)>("opendir");
  return real(redirected(path).c_str());
}

// libdrm alone asks with F_OK; others would take the answer as leave to use the real device.
int access(const char* path, int mode) noexcept {
  return static_cast<int>(
      ::syscall(SYS_faccessat, AT_FDCWD, mode == F_OK ? redirected(path).c_str() : path, mode));
}

int stat(const char* path, struct stat* status) noexcept {
  return ::fstatat(AT_FDCWD, redirected(path).c_str(), status, 0);
}

int fstat(int descriptor, struct stat* status) noexcept {
  if (::syscall(SYS_fstat, descriptor, status) != 0) return -1;
  if (const auto device = device_of(descriptor)) {
    status->st_mode = S_IFCHR | 0666;
    status->st_rdev = *device;
  }
  return 0;
}

// Libraries built against a C library older than 2.33 call these.
int __xstat(int /*version*/, const char* path, struct stat* status) { return stat(path, status); }
int __fxstat(int /*version*/, int descriptor, struct stat* status) { return fstat(descriptor, status); }

int ioctl(int descriptor, unsigned long request, ...) noexcept {
  std::va_list rest;
  va_start(rest, request);
  void* const arguments = va_arg(rest, void*);
  va_end(rest);
  const auto device = device_of(descriptor);
  if (!device) return static_cast<int>(::syscall(SYS_ioctl, descriptor, request, arguments));
  const int error = major(*device) == kKfdMajor
                        ? kfd::kfd_ioctl(request, arguments)
                        : kfd::drm_ioctl(static_cast<int>(minor(*device)), request, arguments);
  if (error == 0) return 0;
  errno = error;
  return -1;
}

void* mmap(void* address, std::size_t bytes, int protection, int flags, int descriptor,
           off_t offset) noexcept {
  if ((flags & MAP_ANONYMOUS) == 0 && device_of(descriptor)) {
    return kfd::map_device(address, bytes, protection, flags, offset);
  }
  return reinterpret_cast<void*>(::syscall(SYS_mmap, address, bytes, protection, flags, descriptor, offset));
}

}  // extern "C"

// The other names of the same calls. The headers give some of them types of their own, so C++ cannot say
// this.
#define ALIAS(name, target) asm(".globl " #name "\n.type " #name ",@function\n.set " #name "," #target)
ALIAS(open64, open);
ALIAS(__open_2, open);
ALIAS(__open64_2, open);
ALIAS(fopen64, fopen);
ALIAS(stat64, stat);
ALIAS(fstat64, fstat);
ALIAS(__xstat64, __xstat);
ALIAS(__fxstat64, __fxstat);
ALIAS(mmap64, mmap);
