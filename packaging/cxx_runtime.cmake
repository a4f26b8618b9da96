# Hosts have an older libstdc++ than GCC 16's, so it is linked statically. None of it is exported: ROCm, which
# the worker loads, then binds to the host's libstdc++, whichever version that is.
if(DMAREADY_SANITIZE)
  # A sanitizer intercepts calls through exported symbols, so it needs the shared library.
  execute_process(COMMAND g++ -print-file-name=libstdc++.so.6 OUTPUT_VARIABLE library
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(GET library PARENT_PATH CMAKE_BUILD_RPATH)
else()
  add_link_options(
    -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL
    $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/no_exports.map>)
endif()
