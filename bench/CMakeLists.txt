if(FERRY_BACKEND MATCHES "sycl|openmp")
  ferry_program(ferry-bench native.cpp timing.cpp)
  ferry_native_code(ferry-bench native.cpp)
endif()

# Every other baseline is a call into CUDA.
if(NOT FERRY_BACKEND STREQUAL "cuda" OR ferry_no_module)
  return()
endif()

ferry_program(ferry-bench
  allocation.cpp baselines.cu batches.cpp busy.cpp compile.cpp conditions.cpp files.cpp flat.cpp harness.cpp jobs.cpp
  kernels.cu kernels_checked.cu launches.cpp main.cpp peers.cpp pool_calls.cpp random_jobs.cpp shaped.cpp sources.cpp thrust.cu timing.cpp traces.cpp)
target_include_directories(ferry-bench PRIVATE "${PROJECT_SOURCE_DIR}/src")
install(DIRECTORY pytorch DESTINATION . COMPONENT portable EXCLUDE_FROM_ALL)
target_link_libraries(ferry-bench PRIVATE CUDA::cudart_static Microsoft.GSL::GSL ${CMAKE_DL_LIBS})
target_compile_definitions(ferry-bench PRIVATE
  FERRY_BUILD_DIR="${CMAKE_BINARY_DIR}" FERRY_NINJA="${CMAKE_MAKE_PROGRAM}")

foreach(file importing.cpp including.cu runtime.cpp thrust.cu)
  cmake_path(GET file STEM name)
  add_library(compiled_${name} OBJECT EXCLUDE_FROM_ALL compiled/${file})
  target_link_libraries(compiled_${name} PRIVATE ferry::ferry CUDA::cudart_static)
  set_target_properties(compiled_${name} PROPERTIES CUDA_ARCHITECTURES 90 EXPORT_COMPILE_COMMANDS OFF)
endforeach()
