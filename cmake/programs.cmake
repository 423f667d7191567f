# For ferry's own tests, examples and benchmark.

ferry_module_obstacle(obstacle)
if(obstacle)
  message(FATAL_ERROR "ferry's tests and examples import its module, and ${obstacle}. "
    "Run ./dev, which brings its own tools, or build only the library with -DFERRY_DEVELOP=OFF.")
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(ferry_test_backends cpu ${FERRY_BACKEND})
list(REMOVE_DUPLICATES ferry_test_backends)

# A program that imports ferry. Without CUDA, its .cu files are compiled as C++.
function(ferry_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ferry::ferry)
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/examples")
  ferry_warnings(${name})
  if(FERRY_BACKEND STREQUAL "cuda")
    # So that it runs unchanged on a GPU host with older libraries.
    target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc)
    target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
    set_target_properties(${name} PROPERTIES CUDA_ARCHITECTURES "${ferry_program_architectures}")
  else()
    list(FILTER ARGN INCLUDE REGEX "\\.cu$")
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX CXX_SCAN_FOR_MODULES OFF)
  endif()
endfunction()

# A test of one back end. Status 77 means that it could not run here.
function(ferry_test name backend)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT FERRY_BACKEND=${backend} SKIP_RETURN_CODE 77 TIMEOUT 600)
  if(NOT backend STREQUAL "cpu")
    set_tests_properties(${name} PROPERTIES RESOURCE_LOCK gpu)
  endif()
endfunction()
