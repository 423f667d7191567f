# cmake -P check_layers.cmake
# Fails if a layer includes one above it, or a file outside src/backend/ includes a vendor's header,
# or a back end or base/ includes a public header with templates. base/text alone may, to print them.
# Only base/os_linux.cpp includes the operating system's.
# index_kernel.hpp includes HIP's or SYCL's header, in a file that is compiled as HIP or SYCL.
# The optional headers for CCCL and Thrust include those.

cmake_minimum_required(VERSION 3.25)
set(layers base backend runtime streams memory transfer diagnostics api) # each may include those before it
set(vendors "cuda|cub/|thrust/|nvtx|hip/|sycl/|omp\\.h")

set(system "sys/|linux/|unistd|fcntl|pthread|sched|link\\.h|dlfcn|csignal")
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)
file(GLOB_RECURSE files RELATIVE "${root}" "${root}/src/*.?pp" "${root}/src/*.cu" "${root}/include/*.hpp")
foreach(file IN LISTS files)
  set(own -1) # the public headers include no layer
  if(file MATCHES "^src/([a-z]+)/")
    list(FIND layers ${CMAKE_MATCH_1} own)
  endif()
  file(STRINGS "${root}/${file}" includes REGEX "^#include")
  foreach(line IN LISTS includes)
    if(line MATCHES "\"([a-z]+)/")
      list(FIND layers ${CMAKE_MATCH_1} other)
      if(other GREATER own OR other EQUAL -1)
        message(SEND_ERROR "${file} reaches up through the layers: ${line}")
      endif()
    elseif(line MATCHES "<(${vendors})" AND NOT own EQUAL 1 AND NOT file MATCHES "index_kernel|ferry/(memory_resource|thrust)")
      message(SEND_ERROR "${file} includes a vendor's header: ${line}")
    elseif(line MATCHES "<(${system})" AND NOT file MATCHES "base/os_")
      message(SEND_ERROR "${file} calls the operating system past base/os.hpp: ${line}")
    elseif(line MATCHES "<ferry/" AND NOT line MATCHES "(space|error|runtime_calls).hpp" AND own LESS_EQUAL 1 AND own GREATER -1
           AND NOT file MATCHES "base/text")
      message(SEND_ERROR "${file} shows the back ends a public template: ${line}")
    endif()
  endforeach()
endforeach()
