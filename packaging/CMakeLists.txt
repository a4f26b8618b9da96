set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME extras)

file(GLOB sources CONFIGURE_DEPENDS reference/*.cpp)
add_executable(write-reference ${sources})
target_link_libraries(write-reference PRIVATE daemon)
target_compile_options(write-reference PRIVATE -O0)
set_target_properties(write-reference PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Fills in reference/NAME.in from the program's own table of commands and settings.
function(install_reference name folder installed_name)
  set(template ${CMAKE_CURRENT_SOURCE_DIR}/reference/${name}.in)
  add_custom_command(OUTPUT ${name} COMMAND write-reference ${template} ${name} DEPENDS write-reference ${template})
  add_custom_target(write-${name} ALL DEPENDS ${name})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder}
          RENAME ${installed_name})
endfunction()

install_reference(dmaready.1 man/man1 dmaready.1)
install_reference(dmaready.conf dmaready dmaready.conf)
install_reference(dmaready.bash bash-completion/completions dmaready)
install_reference(dmaready.zsh zsh/site-functions _dmaready)
install_reference(dmaready.fish fish/vendor_completions.d dmaready.fish)

install(FILES ../LICENSE TYPE DOC COMPONENT programs)
install(FILES ../README.md ../CHANGELOG.md TYPE DOC)
install(DIRECTORY ../docs ../helm TYPE DOC)
install(DIRECTORY ../deploy TYPE DOC USE_SOURCE_PERMISSIONS)
install(DIRECTORY ../deploy/slurm DESTINATION ${CMAKE_INSTALL_DATADIR}/dmaready USE_SOURCE_PERMISSIONS)

configure_file(by_prefix.cmake.in by_prefix.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/by_prefix.cmake)

set(CPACK_GENERATOR DEB RPM TGZ)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME dmaready-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_VENDOR "The dmaready project")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
set(CPACK_PACKAGE_DESCRIPTION "dmaready moves verified data between a node's GPUs and its RDMA NICs and
drives. It reports whether that works, how fast it is, and if it does not, why.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_DMAREADY_PORTABLE ${DMAREADY_PORTABLE})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/by_format.cmake)
include(CPack)
