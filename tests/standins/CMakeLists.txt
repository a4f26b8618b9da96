# The stand-in vendor libraries. tests/rigs/standins.py puts them in a program's way.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standins)
set(CMAKE_UNITY_BUILD OFF)

add_library(standin SHARED control.cpp vram.cpp)
add_library(standin_verbs SHARED verbs.cpp soft_nic.cpp wire.cpp)
add_library(standin_gpu_regions SHARED gpu_regions.cpp)
add_library(amdhip64 SHARED hip.cpp)
add_library(hsa-runtime64 SHARED hsa.cpp)
set_target_properties(amdhip64 PROPERTIES SOVERSION 7)
set_target_properties(hsa-runtime64 PROPERTIES SOVERSION 1)

add_library(cuda SHARED nvidia.cpp)
add_library(cufile SHARED file_library.cpp)
add_library(hipfile SHARED file_library.cpp)
add_library(hipfile_counting SHARED file_library.cpp)
target_compile_definitions(cufile PRIVATE STANDIN_CUFILE STANDIN_COUNTERS)
target_compile_definitions(hipfile_counting PRIVATE STANDIN_COUNTERS)
set_target_properties(cuda PROPERTIES SOVERSION 1)
set_target_properties(cufile hipfile hipfile_counting PROPERTIES SOVERSION 0)
set_target_properties(hipfile_counting PROPERTIES OUTPUT_NAME hipfile
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/counting)
add_custom_command(TARGET cuda POST_BUILD WORKING_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
                   COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 libnvidia-ml.so.1)

add_custom_target(standins)
foreach(library standin_verbs standin_gpu_regions amdhip64 hsa-runtime64 cuda cufile hipfile hipfile_counting)
  target_link_libraries(${library} PRIVATE standin ${CMAKE_DL_LIBS})
  add_dependencies(standins ${library})
endforeach()
add_dependencies(standins kfd_emulator rxe_dmabuf_provider fabric_switch)
