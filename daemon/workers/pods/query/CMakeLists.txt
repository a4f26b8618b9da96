pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++ protobuf-lite)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

set(stubs kubelet.pb.cc kubelet.pb.h kubelet.grpc.pb.cc kubelet.grpc.pb.h)
list(TRANSFORM stubs PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
add_custom_command(
  OUTPUT ${stubs}
  COMMAND ${PROTOC} -I${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. --grpc_out=.
          --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN} kubelet.proto
  DEPENDS kubelet.proto)
add_custom_target(kubelet_stubs DEPENDS ${stubs})
add_dependencies(generated kubelet_stubs)

# Not our code: no warnings, and out of the linter's list.
add_library(kubelet_api STATIC ${stubs})
add_dependencies(kubelet_api kubelet_stubs)
set_target_properties(kubelet_api PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD ON)
target_compile_options(kubelet_api PRIVATE -w)
target_include_directories(kubelet_api SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
# Debian 12's Abseil includes <ciso646>, which warns that it is no longer standard.
target_compile_options(kubelet_api INTERFACE -Wno-cpp)
if(DMAREADY_PORTABLE)
  link_static_grpc(kubelet_api)
else()
  target_link_libraries(kubelet_api PUBLIC PkgConfig::grpc)
endif()

add_executable(dmaready-pod-resources main.cpp)
target_link_libraries(dmaready-pod-resources PRIVATE kubelet_api probes)
install(TARGETS dmaready-pod-resources)
