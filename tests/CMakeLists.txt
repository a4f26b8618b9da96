find_package(GTest REQUIRED)
include(GoogleTest)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set(CMAKE_BUILD_WITH_INSTALL_RPATH OFF)

# One GoogleTest program for each part of the source, from the *_test.cpp files in its mirror here.
add_custom_target(unit_tests)
foreach(part core probes benchmarks daemon)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${part}/*_test.cpp)
  if(sources)
    add_executable(${part}_tests ${sources})
    target_compile_options(${part}_tests PRIVATE -O0)
    target_link_libraries(${part}_tests PRIVATE ${part} GTest::gmock GTest::gtest_main)
    gtest_discover_tests(${part}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
    add_dependencies(unit_tests ${part}_tests)
  endif()
endforeach()
target_link_libraries(daemon_tests PRIVATE acceptance)

# Without batching, these headers would be parsed again for every source.
if(NOT CMAKE_UNITY_BUILD)
  target_precompile_headers(core PRIVATE <algorithm> <chrono> <expected> <filesystem> <format> <functional> <map>
                                         <random> <ranges> <set> <thread> <variant>)
  foreach(target probes benchmarks daemon acceptance core_tests probes_tests benchmarks_tests daemon_tests)
    target_precompile_headers(${target} PRIVATE $<TARGET_PROPERTY:core,PRECOMPILE_HEADERS> <nlohmann/json.hpp>)
  endforeach()
  target_precompile_headers(daemon PRIVATE <spdlog/spdlog.h>)
  foreach(target probes_tests benchmarks_tests daemon_tests)
    target_precompile_headers(${target} PRIVATE <gmock/gmock.h>)
  endforeach()
endif()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt)
foreach(list ${lists})
  cmake_path(GET list PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()
