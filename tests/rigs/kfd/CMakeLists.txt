# Plays the amdgpu driver under AMD's real runtime. tests/rigs/rocm.py puts it in a program's way.
pkg_check_modules(drm REQUIRED libdrm)
# linux/kfd_ioctl.h includes drm/drm.h, which Debian 12 has only as libdrm/drm.h.
file(CREATE_LINK ${drm_INCLUDEDIR}/libdrm ${CMAKE_CURRENT_BINARY_DIR}/drm SYMBOLIC)

add_library(kfd_emulator SHARED aql.cpp drm.cpp events.cpp intercept.cpp ioctls.cpp memory.cpp nic.cpp
                                process.cpp queues.cpp sdma.cpp)
set_target_properties(kfd_emulator PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standins)
target_include_directories(kfd_emulator SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(kfd_emulator PRIVATE standin ${CMAKE_DL_LIBS})
