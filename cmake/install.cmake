include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/ferry")
set(module_dir "${CMAKE_INSTALL_DATADIR}/ferry")

install(TARGETS ferry_core EXPORT ferry-targets FILE_SET HEADERS)
install(EXPORT ferry-targets NAMESPACE ferry:: DESTINATION "${package_dir}")
install(FILES modules/ferry.cppm DESTINATION "${module_dir}")

configure_package_config_file(cmake/ferry-config.cmake.in ferry-config.cmake
  INSTALL_DESTINATION "${package_dir}" PATH_VARS module_dir)
write_basic_package_version_file(ferry-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/module.cmake
  "${PROJECT_BINARY_DIR}/ferry-config.cmake" "${PROJECT_BINARY_DIR}/ferry-config-version.cmake"
  DESTINATION "${package_dir}")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME "ferry-${PROJECT_VERSION}-${FERRY_BACKEND}-${CMAKE_SYSTEM_PROCESSOR}")
  include(CPack)
endif()
