add_library(ferry_core
  api/allocation.cpp
  api/checks.cpp
  api/entry.cpp
  api/foreign.cpp
  api/grid.cpp
  api/lending.cpp
  api/storage.cpp
  api/stream.cpp
  api/system.cpp
  api/transfers.cpp
  backend/cpu/cpu.cpp
  backend/cpu/memory.cpp
  backend/cpu/thread_streams.cpp
  backend/shape.cpp
  diagnostics/contents_checker.cpp
  diagnostics/diagnostics.cpp
  diagnostics/profile.cpp
  diagnostics/race_checker.cpp
  diagnostics/report.cpp
  memory/blocks.cpp
  memory/counters.cpp
  memory/foreign_uses.cpp
  memory/growth.cpp
  memory/index.cpp
  memory/pages.cpp
  memory/quarantine.cpp
  memory/reclaim.cpp
  memory/ring.cpp
  memory/shared_cache.cpp
  memory/shelf.cpp
  memory/stream_cache.cpp
  memory/supply.cpp
  memory/uses.cpp
  runtime/call.cpp
  runtime/crew.cpp
  runtime/driver.cpp
  runtime/host_function.cpp
  runtime/janitor.cpp
  runtime/journal.cpp
  runtime/machine.cpp
  runtime/native_event.cpp
  runtime/settings.cpp
  runtime/streams.cpp
  runtime/text.cpp
  runtime/timeline.cpp
  transfer/batch_plan.cpp
  transfer/batch_state.cpp
  transfer/copy.cpp
  transfer/declare.cpp
  transfer/direct.cpp
  transfer/fill.cpp
  transfer/hints.cpp
  transfer/job.cpp
  transfer/layout.cpp
  transfer/on_host.cpp
  transfer/operand.cpp
  transfer/overlap.cpp
  transfer/route.cpp
  transfer/staging.cpp
  transfer/submission.cpp
)
add_library(ferry::core ALIAS ferry_core)

file(GLOB_RECURSE headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/include/*.hpp")
target_sources(ferry_core PUBLIC
  FILE_SET HEADERS BASE_DIRS "${PROJECT_SOURCE_DIR}/include" FILES ${headers})
target_include_directories(ferry_core
  PUBLIC "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>" PRIVATE .)
target_compile_features(ferry_core PUBLIC cxx_std_20)
target_link_libraries(ferry_core PRIVATE Threads::Threads $<BUILD_INTERFACE:Microsoft.GSL::GSL>)
set_target_properties(ferry_core PROPERTIES
  EXPORT_NAME core OUTPUT_NAME ferry POSITION_INDEPENDENT_CODE ON CXX_SCAN_FOR_MODULES OFF
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
ferry_warnings(ferry_core)

target_compile_options(ferry_core PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)

set(cuda_and_hip
  backend/cuda/copies.cpp
  backend/cuda/devices.cpp
  backend/cuda/launch.cpp
  backend/cuda/memory.cpp
  backend/cuda/streams.cpp
  backend/kernels/kernels.cu)

if(FERRY_BACKEND STREQUAL "cuda")
  target_sources(ferry_core PRIVATE backend/cuda/api.cpp ${cuda_and_hip})
  set_target_properties(ferry_core PROPERTIES CUDA_STANDARD 20)
  target_link_libraries(ferry_core PRIVATE CUDA::cudart_static)
  # A parent project that has not enabled CUDA itself would refuse this feature.
  if(PROJECT_IS_TOP_LEVEL OR ferry_parent_has_cuda)
    target_compile_features(ferry_core INTERFACE cuda_std_20)
  endif()
elseif(FERRY_BACKEND STREQUAL "hip")
  target_sources(ferry_core PRIVATE backend/hip/api.cpp ${cuda_and_hip})
  ferry_as_hip(backend/kernels/kernels.cu)
  target_compile_definitions(ferry_core PUBLIC FERRY_BACKEND_HIP)
  target_link_libraries(ferry_core PRIVATE hip::host)
elseif(FERRY_BACKEND STREQUAL "sycl")
  set(sycl backend/sycl/copies.cpp backend/sycl/memory.cpp backend/sycl/queues.cpp backend/sycl/streams.cpp)
  target_sources(ferry_core PRIVATE ${sycl})
  set_source_files_properties(${sycl} PROPERTIES COMPILE_OPTIONS -fsycl)
  target_compile_definitions(ferry_core PUBLIC FERRY_BACKEND_SYCL)
  target_link_options(ferry_core PUBLIC -fsycl)
elseif(FERRY_BACKEND STREQUAL "openmp")
  target_sources(ferry_core PRIVATE backend/openmp/openmp.cpp)
  target_link_libraries(ferry_core PRIVATE OpenMP::OpenMP_CXX)
else()
  target_sources(ferry_core PRIVATE backend/cpu/no_gpu.cpp)
endif()
