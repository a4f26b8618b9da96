find_path(UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(core STATIC ${sources})
target_link_libraries(core PUBLIC nlohmann_json::nlohmann_json Threads::Threads)
target_include_directories(core SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})

configure_file(base/version.h.in ${PROJECT_BINARY_DIR}/generated/core/base/version.h @ONLY)
target_include_directories(core PUBLIC ${PROJECT_BINARY_DIR}/generated)

# Every program links this library. The tests' stand-ins do not, and so load into any process.
if(DMAREADY_SANITIZE)
  target_compile_options(core PUBLIC -fsanitize=${DMAREADY_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  target_compile_definitions(core PUBLIC _GLIBCXX_ASSERTIONS)
  target_link_options(core PUBLIC -fsanitize=${DMAREADY_SANITIZE})
endif()
