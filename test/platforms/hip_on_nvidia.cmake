# The hip back end on an NVIDIA GPU, through the NVIDIA platform of Debian's HIP 5.2. That tests
# ferry's table of names, and not ROCm. The platform's header was written for CUDA 11, so the build
# gets a copy of it that compiles with CUDA 13.
set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real)
set(ferry_program_architectures "${CMAKE_CUDA_ARCHITECTURES}")
enable_language(CUDA)
find_package(CUDAToolkit 13 REQUIRED GLOBAL)

set(headers "${PROJECT_BINARY_DIR}/hip_on_nvidia")
set(api hip/nvidia_detail/nvidia_hip_runtime_api.h)
file(COPY /usr/include/hip DESTINATION "${headers}" PATTERN nvidia_hip_runtime_api.h EXCLUDE)
file(READ "/usr/include/${api}" text)
# What CUDA has since removed, in functions that ferry does not call.
string(REGEX REPLACE
  "cdprop\\.(clockRate|computeMode|memoryClockRate|cooperativeMultiDeviceLaunch|kernelExecTimeoutEnabled)"
  "cdprop.major" text "${text}")
string(REPLACE "cudaDevAttrCooperativeMultiDeviceLaunch" "cudaDevAttrCooperativeLaunch" text "${text}")
string(REGEX REPLACE
  "(cudaProfilerStart|cudaProfilerStop|cudaBindTexture|cudaBindTexture2D|cudaGetTextureAlignmentOffset|cudaLaunchCooperativeKernelMultiDevice|cudaMemPrefetchAsync)\\([^()]*\\)"
  "cudaErrorNotSupported" text "${text}")
string(REGEX REPLACE "cudaMemAdvise\\([^;]*, device\\)" "cudaErrorNotSupported" text "${text}")
string(REGEX REPLACE "cuCtxCreate\\([^()]*\\)" "CUDA_ERROR_NOT_SUPPORTED" text "${text}")
string(REPLACE "#include <cuda_profiler_api.h>" "" text "${text}")
string(REPLACE "#ifdef __CUDACC__" "#if 0" text "${text}")
file(GENERATE OUTPUT "${headers}/${api}"
  CONTENT "${text}\n#include \"${CMAKE_CURRENT_LIST_DIR}/hip_on_nvidia.hpp\"\n")

add_library(hip::host INTERFACE IMPORTED GLOBAL)
target_include_directories(hip::host INTERFACE "${headers}")
target_link_libraries(hip::host INTERFACE CUDA::cudart_static CUDA::cuda_driver)
add_compile_definitions(__HIP_PLATFORM_NVIDIA__)
add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
set(CMAKE_CUDA_STANDARD 20)

function(ferry_as_hip file)
  set_source_files_properties(${file} PROPERTIES LANGUAGE CUDA
    COMPILE_OPTIONS "-Xcompiler='-D__constructor__=constructor(200)'") # see src/CMakeLists.txt
endfunction()
