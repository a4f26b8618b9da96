add_executable(pattern_speed pattern_speed.cpp)
target_link_libraries(pattern_speed PRIVATE benchmarks)

add_executable(survey_speed survey_speed.cpp)
target_link_libraries(survey_speed PRIVATE probes)

add_executable(fabric_fleet fabric_fleet.cpp)
target_link_libraries(fabric_fleet PRIVATE simulation)
