# Toolchain file for the linter and the sanitizers: Clang, on the standard library of the g++ in PATH.
set(CMAKE_CXX_COMPILER clang++-22)
execute_process(COMMAND g++ -print-libgcc-file-name OUTPUT_VARIABLE libgcc COMMAND_ERROR_IS_FATAL ANY)
cmake_path(GET libgcc PARENT_PATH gcc_directory)
cmake_path(NORMAL_PATH gcc_directory)
set(CMAKE_CXX_FLAGS_INIT --gcc-install-dir=${gcc_directory})
