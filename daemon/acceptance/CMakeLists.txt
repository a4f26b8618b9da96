file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
add_library(acceptance STATIC ${sources})
target_link_libraries(acceptance PUBLIC daemon benchmarks)

add_executable(dmaready-acceptance main.cpp)
target_link_libraries(dmaready-acceptance PRIVATE acceptance)
install(TARGETS dmaready-acceptance)
