find_package(ZLIB REQUIRED)
pkg_check_modules(mount REQUIRED IMPORTED_TARGET mount)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(probes STATIC ${sources})
# Only the worker uses these. Batched with the rest, they would bring libmount into the daemon's memory.
set_source_files_properties(storage/volume.cpp storage/direct_storage.cpp storage/gpu_drivers.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(probes PRIVATE ZLIB_CONST)
target_link_libraries(probes PUBLIC core PRIVATE ZLIB::ZLIB PkgConfig::mount)
