# For ferry's own tests, examples and benchmark.

ferry_module_obstacle(ferry_no_module)
find_package(dlpack QUIET)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(ferry_test_backends cpu ${FERRY_BACKEND})
list(REMOVE_DUPLICATES ferry_test_backends)

# Warnings, and a place in the install component `portable`, which a GPU host with older libraries
# can run unchanged.
function(ferry_portable name)
  ferry_warnings(${name})
  if(FERRY_BACKEND MATCHES "cuda|openmp" OR FERRY_HIP_ON_NVIDIA)
    target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc)
    set_target_properties(${name} PROPERTIES CUDA_ARCHITECTURES "${ferry_program_architectures}")
  endif()
  install(TARGETS ${name} DESTINATION . COMPONENT portable EXCLUDE_FROM_ALL)
endfunction()

# A program that imports ferry, or includes it where the toolchain has no modules.
# Its .cu files are compiled for the back end's device: as CUDA, HIP, SYCL, or else plain C++.
function(ferry_program name)
  add_executable(${name} ${ARGN})
  ferry_portable(${name})
  if(ferry_no_module)
    target_link_libraries(${name} PRIVATE ferry::core)
    target_compile_definitions(${name} PRIVATE FERRY_TEST_INCLUDES=)
  else()
    target_link_libraries(${name} PRIVATE ferry::ferry)
  endif()
  if(NOT FERRY_BACKEND STREQUAL "cuda")
    list(FILTER ARGN INCLUDE REGEX "\\.cu$")
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX CXX_SCAN_FOR_MODULES OFF)
    if(FERRY_BACKEND MATCHES "hip|sycl")
      foreach(file IN LISTS ARGN)
        ferry_native_code(${name} ${file})
      endforeach()
    endif()
  endif()
endfunction()

# Lets FERRY_TEST_DRIVER change the driver's answers to a program.
if(FERRY_BACKEND STREQUAL "cuda")
  add_library(altered_driver OBJECT test/platforms/altered_driver.cpp)
  ferry_warnings(altered_driver)
  set_target_properties(altered_driver PROPERTIES CXX_STANDARD 20 CXX_SCAN_FOR_MODULES OFF)
  target_link_libraries(altered_driver PUBLIC CUDA::cudart_static)
  target_link_options(altered_driver INTERFACE
    LINKER:--wrap=cudaGetDriverEntryPointByVersion LINKER:--wrap=cudaDriverGetVersion)
endif()
function(ferry_alterable name)
  if(TARGET altered_driver)
    target_link_libraries(${name} PRIVATE altered_driver)
  endif()
endfunction()

# Compiles one file of a program with the platform's own kernels and calls.
function(ferry_native_code name file)
  if(FERRY_BACKEND STREQUAL "hip")
    ferry_as_hip(${file})
    target_link_libraries(${name} PRIVATE hip::host)
  elseif(FERRY_BACKEND STREQUAL "sycl")
    set_source_files_properties(${file} PROPERTIES COMPILE_OPTIONS -fsycl)
  else()
    target_link_libraries(${name} PRIVATE OpenMP::OpenMP_CXX)
  endif()
endfunction()

# A test on the named back end, or with "" on whichever it picks. Status 77 means skipped.
function(ferry_test name backend)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
  if(backend)
    set_tests_properties(${name} PROPERTIES ENVIRONMENT FERRY_BACKEND=${backend})
  endif()
  if(backend MATCHES "cuda|^$") # some tests fill the device
    set_tests_properties(${name} PROPERTIES RESOURCE_LOCK gpu)
  endif()
endfunction()

function(ferry_skipped_test name why)
  ferry_test(${name} "" sh -c "echo \"skipped: ${why}\" && exit 77")
endfunction()
