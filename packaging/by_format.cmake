# CPack reads this once for each format.

set(scripts ${CMAKE_CURRENT_LIST_DIR}/scripts)

if(CPACK_GENERATOR STREQUAL "DEB")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION admin)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # libibverbs loads the providers, so no linker knows of them.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "ibverbs-providers")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "perftest, fio")
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${scripts}/conffiles ${scripts}/postinst ${scripts}/prerm ${scripts}/postrm)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
elseif(CPACK_GENERATOR STREQUAL "RPM")
  set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
  set(CPACK_RPM_PACKAGE_LICENSE Apache-2.0)
  set(CPACK_RPM_PACKAGE_GROUP Applications/System)
  set(CPACK_RPM_PACKAGE_DESCRIPTION "${CPACK_PACKAGE_DESCRIPTION}")
  # Here libibverbs holds the providers too.
  set(CPACK_RPM_PACKAGE_REQUIRES "libibverbs")
  set(CPACK_RPM_SPEC_MORE_DEFINE "%global __requires_exclude_from ^/usr/share/\n%global _build_id_links none")
  if(CPACK_DMAREADY_PORTABLE)
    # Our own copy of prometheus-cpp is neither offered to other packages nor asked of them.
    set(CPACK_RPM_PACKAGE_AUTOPROV no)
    string(APPEND CPACK_RPM_SPEC_MORE_DEFINE "\n%global __requires_exclude ^libprometheus-cpp-core[.]so")
  endif()
  set(CPACK_RPM_PACKAGE_SUGGESTS "perftest, fio")
  set(CPACK_PACKAGE_RELOCATABLE OFF)
  set(CPACK_RPM_USER_FILELIST "%config(noreplace) /etc/dmaready.conf")
  set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${scripts}/postinst)
  set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${scripts}/prerm)
  set(CPACK_RPM_POST_UNINSTALL_SCRIPT_FILE ${scripts}/postrm)
  # Folders that other packages own.
  set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
      /usr/lib/systemd /usr/lib/systemd/system /usr/share/man /usr/share/man/man1)
else()
  # A tarball may be unpacked anywhere, so its unit leaves systemd to find the program.
  set(CPACK_CUSTOM_INSTALL_VARIABLES DMAREADY_RELOCATABLE=ON)
endif()
