cmake_minimum_required(VERSION 3.25...4.4)
project(ferry VERSION 0.1.0 DESCRIPTION "Owns GPU and host memory, and copies it" LANGUAGES CXX)

option(FERRY_DEVELOP "Build ferry's tests, examples and benchmark" ${PROJECT_IS_TOP_LEVEL})
option(FERRY_INSTALL "Add ferry's install rules" ${PROJECT_IS_TOP_LEVEL})
option(FERRY_WERROR "Compile ferry's own code with warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/backend.cmake)
include(cmake/dependencies.cmake)
include(cmake/module.cmake)
include(cmake/warnings.cmake)

add_subdirectory(src)
ferry_add_module("${PROJECT_SOURCE_DIR}/modules")

if(FERRY_INSTALL)
  include(cmake/install.cmake)
endif()

if(FERRY_DEVELOP)
  include(cmake/programs.cmake)
  enable_testing()
  add_subdirectory(test)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
