add_library(rxe_dmabuf_provider SHARED provider.cpp)
set_target_properties(rxe_dmabuf_provider PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standins)
target_link_libraries(rxe_dmabuf_provider PRIVATE standin ${CMAKE_DL_LIBS})
