add_library(simulation STATIC rail.cpp)
target_link_libraries(simulation PUBLIC daemon)
target_link_libraries(daemon_tests PRIVATE simulation)
