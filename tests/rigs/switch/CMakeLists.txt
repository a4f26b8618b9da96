# Joins the guests of tests/rigs/fabric.py.
add_executable(fabric_switch switch.cpp)
