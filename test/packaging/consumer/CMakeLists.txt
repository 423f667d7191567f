# A user's project: a shared library of its own, and a program, both on ferry.
cmake_minimum_required(VERSION 3.25...4.4)
project(consumer LANGUAGES CXX)

if(HOW STREQUAL "find_package")
  find_package(ferry 0.1 REQUIRED)
elseif(HOW STREQUAL "FetchContent")
  include(FetchContent)
  FetchContent_Declare(ferry GIT_REPOSITORY "file://${FERRY_SOURCE}" GIT_TAG ${FERRY_COMMIT})
  FetchContent_MakeAvailable(ferry)
else()
  add_subdirectory("${FERRY_SOURCE}" ferry)
endif()

if(TARGET ferry-tests OR TARGET doctest::doctest OR TARGET demo)
  message(FATAL_ERROR "ferry gave a consumer its tests or examples")
endif()
get_target_property(options ferry::core INTERFACE_COMPILE_OPTIONS)
list(FILTER options EXCLUDE REGEX "CUDA,NVIDIA>:--extended-lambda|NOTFOUND")
if(options)
  message(FATAL_ERROR "ferry gave a consumer compiler options: ${options}")
endif()

add_library(users_library SHARED library.cpp)
target_link_libraries(users_library PUBLIC ferry::core)

add_executable(including main.cpp)
target_link_libraries(including PRIVATE users_library)

add_executable(importing EXCLUDE_FROM_ALL main.cpp)
target_compile_definitions(importing PRIVATE IMPORT)
target_link_libraries(importing PRIVATE users_library ferry::ferry)
