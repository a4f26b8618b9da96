# Programs built on Debian 12 that run on other distributions. They take from the host only those libraries
# whose names are the same everywhere.

# Debian has no static prometheus-cpp, so it goes in a directory of our own.
set(private_libraries lib/dmaready)
set(CMAKE_INSTALL_RPATH $ORIGIN/../${private_libraries})
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
find_library(PROMETHEUS_LIBRARY prometheus-cpp-core REQUIRED)
file(REAL_PATH ${PROMETHEUS_LIBRARY} library)
execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${library} OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "SONAME +([^\n]+)" _ "${headers}")
install(FILES ${library} DESTINATION ${private_libraries} RENAME ${CMAKE_MATCH_1})

# The notices of all that is shipped with the programs or compiled into them, as Debian records them.
file(GLOB boost RELATIVE /usr/share/doc /usr/share/doc/libboost-url[0-9]*-dev)
set(included ${boost} libarchive-dev libcli11-dev libfmt-dev libspdlog-dev libutfcpp-dev
             nlohmann-json3-dev prometheus-cpp-dev)
if(DMAREADY_GRPC)
  list(APPEND included libabsl-dev libc-ares-dev libgrpc-dev libprotobuf-dev libre2-dev)
endif()
foreach(package ${included})
  install(FILES /usr/share/doc/${package}/copyright DESTINATION ${CMAKE_INSTALL_DATADIR}/dmaready/notices
          RENAME ${package})
endforeach()

# Gives a target gRPC with all that it needs, statically.
function(link_static_grpc target)
  pkg_check_modules(static_grpc REQUIRED grpc++_unsecure protobuf-lite)
  set(names ${static_grpc_STATIC_LIBRARIES} address_sorting cares re2 upb)
  list(REMOVE_DUPLICATES names)
  list(REMOVE_ITEM names atomic rt)
  list(TRANSFORM names REPLACE ".+" "-l:lib\\0.a")
  target_link_libraries(${target} PUBLIC -Wl,--start-group ${names} -Wl,--end-group z)
endfunction()
