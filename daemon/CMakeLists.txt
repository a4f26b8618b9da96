# Linked statically, only what is used of these two stays resident on every node. The shared libarchive brings
# ten libraries with it, and Boost's change their names with every release.
# --gc-sections drops libarchive's other formats, and with them its need of any library but zlib.
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)
find_library(ARCHIVE_LIBRARY NAMES libarchive.a archive REQUIRED)
find_package(ZLIB REQUIRED)
find_package(CLI11 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/daemon/(main\\.cpp$|workers/pods/query/|acceptance/)")
add_library(daemon STATIC ${sources})
# Debian's spdlog formats with fmt, which nothing else uses. Header-only, neither needs a shared library.
target_link_libraries(daemon
  PUBLIC probes spdlog::spdlog_header_only fmt::fmt-header-only
  PRIVATE Boost::url CLI11::CLI11 OpenSSL::SSL PkgConfig::prometheus ${ARCHIVE_LIBRARY} ZLIB::ZLIB)
# These sources take the longest to compile, so the unit preset gives them smaller batches than the rest.
if(DMAREADY_DAEMON_BATCH_SIZE)
  set_target_properties(daemon PROPERTIES UNITY_BUILD_BATCH_SIZE ${DMAREADY_DAEMON_BATCH_SIZE})
endif()
# This code stays resident on every node, and spends its time waiting.
target_compile_options(daemon PRIVATE $<$<CONFIG:Release>:-Os>)
# The exception: `fleet` spends most of its time here, and `serve` never comes here.
set_source_files_properties(fleet/read/json_walk.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)

add_subdirectory(http/page)

add_executable(dmaready main.cpp)
target_link_libraries(dmaready PRIVATE daemon)
install(TARGETS dmaready)

add_subdirectory(acceptance)
if(DMAREADY_GRPC)
  add_subdirectory(workers/pods/query)
endif()
