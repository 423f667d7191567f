# The target ferry::ferry. A compiled module suits only the compiler that made it, so this file is
# installed too, and each project that finds ferry compiles the module for itself.

# Why this toolchain cannot build a C++20 module; empty if it can.
function(ferry_module_obstacle out)
  set(compiler "${CMAKE_CXX_COMPILER_ID}")
  set(version "${CMAKE_CXX_COMPILER_VERSION}")
  if(CMAKE_VERSION VERSION_LESS 3.28)
    set(${out} "CMake is ${CMAKE_VERSION}" PARENT_SCOPE)
  elseif(NOT CMAKE_GENERATOR MATCHES "Ninja")
    set(${out} "the generator is ${CMAKE_GENERATOR}" PARENT_SCOPE)
  elseif((compiler STREQUAL "GNU" AND version VERSION_LESS 14)
         OR (compiler STREQUAL "Clang" AND version VERSION_LESS 19))
    set(${out} "the compiler is ${compiler} ${version}" PARENT_SCOPE)
  elseif(NOT CMAKE_CXX_SCANDEP_SOURCE)
    set(${out} "CMake cannot scan for modules with this ${compiler} ${version}" PARENT_SCOPE)
  else()
    set(${out} "" PARENT_SCOPE)
  endif()
endfunction()

function(ferry_add_module directory)
  ferry_module_obstacle(obstacle)
  if(obstacle)
    # Only a project that links ferry::ferry hears of it, and before anything of its own compiles.
    add_custom_target(ferry_needs_modules
      COMMAND "${CMAKE_COMMAND}" -E echo
        "error: ferry::ferry is a C++20 module, and ${obstacle}. Use CMake 3.28 or later, -G Ninja, and GCC 14 or clang 19 or later. Or link ferry::core and include ferry/ferry.hpp."
      COMMAND "${CMAKE_COMMAND}" -E false
      VERBATIM)
    add_library(ferry::ferry INTERFACE IMPORTED GLOBAL)
    add_dependencies(ferry::ferry ferry_needs_modules)
    return()
  endif()
  add_library(ferry_module STATIC EXCLUDE_FROM_ALL)
  add_library(ferry::ferry ALIAS ferry_module)
  target_sources(ferry_module PUBLIC
    FILE_SET CXX_MODULES BASE_DIRS "${directory}" FILES "${directory}/ferry.cppm")
  target_link_libraries(ferry_module PUBLIC ferry::core)
  set_target_properties(ferry_module PROPERTIES POSITION_INDEPENDENT_CODE ON)
endfunction()
