if(FERRY_BACKEND MATCHES "hip|sycl|openmp")
  ferry_program(native native/${FERRY_BACKEND}.cpp)
  ferry_native_code(native native/${FERRY_BACKEND}.cpp)
  ferry_test(${FERRY_BACKEND}.native ${FERRY_BACKEND} native)
  if(FERRY_BACKEND STREQUAL "hip")
    add_test(NAME hip.native_without_device COMMAND native)
    set_tests_properties(hip.native_without_device PROPERTIES ENVIRONMENT HIP_VISIBLE_DEVICES=-1
      PASS_REGULAR_EXPRESSION "no usable GPU.*FERRY_BACKEND=cpu")
  endif()
  return() # the kernels of the other examples are written for CUDA
endif()

if(ferry_no_module)
  ferry_skipped_test(examples "they need the module, and ${ferry_no_module}")
  return()
endif()

# Each example uses the GPU if there is one, and otherwise the cpu back end.
function(ferry_example name directory)
  file(GLOB sources CONFIGURE_DEPENDS "${directory}/*.cpp" "${directory}/*.cu")
  ferry_program(${name} ${sources})
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
endfunction()

ferry_example(demo demo)
ferry_example(cg apps/cg)
ferry_example(md apps/md)
ferry_example(streaming apps/streaming)
foreach(name demo cg md streaming)
  ferry_test(example.${name} "" ${name})
endforeach()

find_package(nlohmann_json QUIET)
if(nlohmann_json_FOUND)
  ferry_example(checkpoint apps/checkpoint)
  target_link_libraries(checkpoint PRIVATE nlohmann_json::nlohmann_json)
  ferry_test(example.checkpoint "" checkpoint)
else()
  ferry_skipped_test(example.checkpoint "it needs nlohmann/json")
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(MPI_FOUND)
  ferry_example(heat apps/heat)
  target_link_libraries(heat PRIVATE MPI::MPI_CXX)
  ferry_test(example.heat "" "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:heat>)
else()
  ferry_skipped_test(example.heat "it needs MPI")
endif()

# A lesson must print what its page says that it prints.
file(GLOB lessons LIST_DIRECTORIES ON CONFIGURE_DEPENDS lessons/*)
foreach(directory IN LISTS lessons)
  string(REGEX REPLACE ".*/([0-9]+)_[^/]*$" "lesson\\1" name "${directory}")
  ferry_example(${name} "${directory}")
  ferry_test(example.${name} "" "${CMAKE_COMMAND}" -DPROGRAM=$<TARGET_FILE:${name}>
    "-DPAGE=${directory}/README.md" -P "${PROJECT_SOURCE_DIR}/cmake/check_output.cmake")
endforeach()

if(FERRY_BACKEND STREQUAL "cuda")
  add_subdirectory(interop)
endif()
