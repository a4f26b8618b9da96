option(DMAREADY_FUZZ "Build the libFuzzer targets; needs Clang and DMAREADY_SANITIZE=fuzzer-no-link" OFF)

# Each target is NAME.cpp. Without the option it is a program that replays files, so that the inputs in
# inputs/NAME/ run with every other test.
function(fuzz_target name library)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE ${library})
  if(DMAREADY_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_compile_options(fuzz_${name} PRIVATE -O0)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_replay)
  endif()
endfunction()

add_library(fuzz_replay OBJECT replay.cpp)

fuzz_target(kernel_config probes)
fuzz_target(kallsyms probes)
fuzz_target(sysfs probes)
fuzz_target(pci_config probes)
fuzz_target(reply core)
fuzz_target(fdinfo benchmarks)
fuzz_target(state daemon)
fuzz_target(peer_worker benchmarks)
fuzz_target(bench_request daemon)
fuzz_target(meeting daemon)
