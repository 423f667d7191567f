add_library(ferry_core
  api/allocators.cpp
  api/checks.cpp
  api/file.cpp
  api/foreign.cpp
  api/graph.cpp
  api/grid.cpp
  api/launch.cpp
  api/lifetime.cpp
  api/shared.cpp
  api/sources.cpp
  api/storage.cpp
  api/stream.cpp
  api/system.cpp
  api/transfers.cpp
  backend/backend.cpp
  backend/cpu/cpu.cpp
  backend/cpu/thread_streams.cpp
  base/call.cpp
  base/os_linux.cpp
  base/overlap.cpp
  base/shape.cpp
  base/text.cpp
  base/thread_group.cpp
  diagnostics/contents_checker.cpp
  diagnostics/launch_checker.cpp
  diagnostics/lifetime_checker.cpp
  diagnostics/profiler.cpp
  diagnostics/race_checker.cpp
  diagnostics/synchronizer.cpp
  diagnostics/trace_file.cpp
  diagnostics/tracer.cpp
  memory/allocate.cpp
  memory/arena/arena.cpp
  memory/arena/graph_arena.cpp
  memory/arena/heap.cpp
  memory/arena/pending.cpp
  memory/arena/shared_arena.cpp
  memory/arena/stream_arena.cpp
  memory/capture.cpp
  memory/device_memory.cpp
  memory/foreign.cpp
  memory/growable.cpp
  memory/index.cpp
  memory/out_of_memory.cpp
  memory/pages.cpp
  memory/report.cpp
  memory/scratch.cpp
  memory/shareable.cpp
  memory/upstream.cpp
  memory/uses.cpp
  runtime/copy_pool.cpp
  runtime/platform.cpp
  runtime/settings.cpp
  streams/capture_gate.cpp
  streams/deferred_frees.cpp
  streams/device_streams.cpp
  streams/host_functions.cpp
  streams/stream_state.cpp
  transfer/batch/batch.cpp
  transfer/batch/files.cpp
  transfer/batch/overlap.cpp
  transfer/batch/plan.cpp
  transfer/copy/copy.cpp
  transfer/copy/pageable.cpp
  transfer/copy/route.cpp
  transfer/copy/staging.cpp
  transfer/fill.cpp
  transfer/graph.cpp
  transfer/on_host.cpp
  transfer/operand.cpp
  transfer/sources/dense.cpp
  transfer/sources/file.cpp
  transfer/sources/indexed.cpp
  transfer/sources/jagged.cpp
  transfer/sources/transform.cpp
  transfer/submission.cpp
  transfer/symbols.cpp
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
  backend/cuda/capture.cpp
  backend/cuda/copies.cpp
  backend/cuda/devices.cpp
  backend/cuda/launches.cpp
  backend/cuda/memory.cpp
  backend/cuda/streams.cpp
  backend/cuda/kernels.cu)

if(FERRY_BACKEND STREQUAL "cuda")
  target_sources(ferry_core PRIVATE backend/cuda/api.cpp backend/cuda/peers.cpp
    backend/cuda/virtual_memory.cpp ${cuda_and_hip})
  set_target_properties(ferry_core PROPERTIES CUDA_STANDARD 20)
  # nvcc registers kernels in a constructor. With a priority, just after the runtime's own of 150,
  # that runs before any global span of the user's needs them.
  set_source_files_properties(backend/cuda/kernels.cu PROPERTIES
    COMPILE_OPTIONS "$<$<CUDA_COMPILER_ID:NVIDIA>:-Xcompiler='-D__constructor__=constructor(200)'>")
  target_link_libraries(ferry_core PRIVATE CUDA::cudart_static)
  target_compile_options(ferry_core INTERFACE $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--extended-lambda>)
  # A parent project that has not enabled CUDA itself would refuse this feature.
  if(PROJECT_IS_TOP_LEVEL OR ferry_parent_has_cuda)
    target_compile_features(ferry_core INTERFACE cuda_std_20)
  endif()
elseif(FERRY_BACKEND STREQUAL "hip")
  target_sources(ferry_core PRIVATE backend/hip/api.cpp ${cuda_and_hip})
  ferry_as_hip(backend/cuda/kernels.cu)
  target_compile_definitions(ferry_core PUBLIC FERRY_BACKEND_HIP)
  target_link_libraries(ferry_core PRIVATE hip::host)
elseif(FERRY_BACKEND STREQUAL "sycl")
  set(sycl backend/sycl/operations.cpp backend/sycl/queues.cpp)
  target_sources(ferry_core PRIVATE ${sycl})
  set_source_files_properties(${sycl} PROPERTIES COMPILE_OPTIONS -fsycl)
  target_compile_definitions(ferry_core PUBLIC FERRY_BACKEND_SYCL)
  target_link_options(ferry_core PUBLIC -fsycl)
elseif(FERRY_BACKEND STREQUAL "openmp")
  target_sources(ferry_core PRIVATE backend/openmp/openmp.cpp)
  target_link_libraries(ferry_core PRIVATE OpenMP::OpenMP_CXX)
else()
  target_compile_definitions(ferry_core PRIVATE FERRY_BACKEND_CPU)
endif()
