pkg_check_modules(verbs REQUIRED IMPORTED_TARGET libibverbs)
pkg_check_modules(numa REQUIRED IMPORTED_TARGET numa)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
add_library(benchmarks STATIC ${sources})
target_link_libraries(benchmarks PUBLIC probes PkgConfig::verbs PkgConfig::numa ${CMAKE_DL_LIBS})

add_executable(dmaready-worker main.cpp)
target_link_libraries(dmaready-worker PRIVATE benchmarks)
install(TARGETS dmaready-worker)
