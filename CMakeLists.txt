cmake_minimum_required(VERSION 4.4)
project(dmaready VERSION 0.1.0 DESCRIPTION "Tests GPU-to-NIC and GPU-to-storage DMA on a node" LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "GCC 16 or later is required, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
                      "packaging/install-toolchain installs it.")
endif()

option(DMAREADY_TESTS "Build the tests and their stand-in libraries" OFF)
option(DMAREADY_GRPC "Build dmaready-pod-resources, which asks a kubelet for its pods' GPUs" ON)
option(DMAREADY_PORTABLE "On Debian 12, link the programs so that they run on other distributions" OFF)
set(DMAREADY_SANITIZE "" CACHE STRING "What to pass to -fsanitize")

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -fstack-protector-strong
                    -ffunction-sections -fdata-sections)
# Clang reports Boost 1.81's use of std::aligned_storage, which C++23 deprecates.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
# A libstdc++ that was configured against an old glibc, as conda-forge's is, times condition variables on
# CLOCK_REALTIME, so that a clock step stalls them. This selects CLOCK_MONOTONIC in every libstdc++.
add_compile_definitions(_GLIBCXX_USE_PTHREAD_COND_CLOCKWAIT=1)
add_link_options(LINKER:--gc-sections,--as-needed,-z,relro,-z,now)
include_directories(${PROJECT_SOURCE_DIR})
include(packaging/cxx_runtime.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
include(GNUInstallDirs)
include(CheckPIESupported)
check_pie_supported()

# Sources that the build generates; the linter needs them, and no objects.
add_custom_target(generated)

# The component "programs" is all that the image takes.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME programs)
if(DMAREADY_PORTABLE)
  include(packaging/portable.cmake)
endif()

add_subdirectory(core)
add_subdirectory(probes)
add_subdirectory(benchmarks)
add_subdirectory(daemon)
add_subdirectory(packaging)
if(DMAREADY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
