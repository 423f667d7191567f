set(suites
  owners copy ordering streams pools allocators aliases grids batch process diagnostics model faults soak
  isolation options access launch graphs everyday arenas busy files sources sharing)
list(TRANSFORM suites REPLACE ".+" "suite/\\0_test.cpp" OUTPUT_VARIABLE sources)
list(APPEND suites heap planning routes)

ferry_program(ferry-tests ${sources}
  inside/heap_test.cpp inside/planning_test.cpp inside/routes_test.cpp
  support/faults.cpp support/kernels.cu support/macros_first.cpp support/main.cpp support/raw_graph.cpp support/system_calls.cpp)
target_include_directories(ferry-tests PRIVATE . "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(ferry-tests PRIVATE doctest::doctest Microsoft.GSL::GSL ${CMAKE_DL_LIBS})

foreach(name openat pread pwrite fstatat fallocate fsync faccessat fchown fchmod linkat renameat)
  target_link_options(ferry-tests PRIVATE LINKER:--wrap=${name})
endforeach()
if(dlpack_FOUND)
  list(APPEND suites dlpack)
  target_sources(ferry-tests PRIVATE suite/dlpack_test.cpp)
  target_link_libraries(ferry-tests PRIVATE dlpack::dlpack)
else()
  ferry_skipped_test(dlpack "it needs DLPack's header")
endif()

find_package(nlohmann_json QUIET)
if(nlohmann_json_FOUND)
  list(APPEND suites trace)
  target_sources(ferry-tests PRIVATE suite/trace_test.cpp)
  target_link_libraries(ferry-tests PRIVATE nlohmann_json::nlohmann_json)
else()
  ferry_skipped_test(trace "it needs nlohmann/json")
endif()

# A plugin with a ferry of its own, which shares no symbol with the program that loads it.
set(has_plugin 0)
if(FERRY_BACKEND MATCHES "cuda|cpu" AND NOT BUILD_SHARED_LIBS)
  set(has_plugin 1)
  add_library(ferry-test-plugin MODULE support/plugin.cpp)
  target_link_libraries(ferry-test-plugin PRIVATE ferry::core)
  target_link_options(ferry-test-plugin PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(ferry-test-plugin PROPERTIES CXX_VISIBILITY_PRESET hidden
    CXX_SCAN_FOR_MODULES OFF LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  ferry_portable(ferry-test-plugin)
  add_dependencies(ferry-tests ferry-test-plugin)
endif()

string(FIND "${CMAKE_CXX_FLAGS}" "-fsanitize=" any_sanitizer)
string(FIND "${CMAKE_CXX_FLAGS}" "-fsanitize=address" address_sanitizer)
target_compile_definitions(ferry-tests PRIVATE
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS
  FERRY_BUILT_BACKEND="${FERRY_BACKEND}"
  FERRY_HAS_PLUGIN=${has_plugin}
  FERRY_EMULATOR="${CMAKE_CROSSCOMPILING_EMULATOR}"
  FERRY_IS_SHARED=$<BOOL:${BUILD_SHARED_LIBS}>
  FERRY_CHECKED_BUILD=$<CONFIG:Debug>
  FERRY_SANITIZED=$<NOT:$<EQUAL:${any_sanitizer},-1>>
  FERRY_ADDRESS_SANITIZED=$<NOT:$<EQUAL:${address_sanitizer},-1>>)
# The tests are long and their own speed does not matter.
target_compile_options(ferry-tests PRIVATE $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:-O1>)

if(FERRY_BACKEND STREQUAL "cuda")
  target_sources(ferry-tests PRIVATE
    cuda/capture_test.cpp cuda/contexts_test.cpp cuda/kernels.cu cuda/launch_test.cpp cuda/mdspan_test.cpp
    cuda/platforms_test.cpp cuda/runtime_test.cpp)
  target_link_libraries(ferry-tests PRIVATE CUDA::cudart_static)
  target_compile_definitions(ferry-tests PRIVATE FERRY_HAS_CUDA)
  ferry_alterable(ferry-tests)
  set(only_cuda cuda capture)
endif()

foreach(backend IN LISTS ferry_test_backends)
  foreach(suite IN LISTS suites only_${backend})
    ferry_test(${backend}.${suite} ${backend} ferry-tests --test-suite=${suite})
  endforeach()
endforeach()

# The altered driver stands in for other machines.
if(FERRY_BACKEND STREQUAL "cuda" AND NOT BUILD_SHARED_LIBS)
  foreach(driver old wsl2 two)
    ferry_test(cuda.driver_${driver} cuda "${CMAKE_CURRENT_SOURCE_DIR}/platforms/run" $<TARGET_FILE_DIR:ferry-tests> ${driver})
  endforeach()
endif()
install(PROGRAMS platforms/run DESTINATION . COMPONENT portable EXCLUDE_FROM_ALL)

if(ferry_no_module)
  ferry_skipped_test(refused "it needs the module, and ${ferry_no_module}")
else()
  add_subdirectory(refused)
endif()

if(FERRY_BACKEND STREQUAL "cuda" AND dlpack_FOUND AND NOT ferry_no_module)
  add_subdirectory(docs)
endif()
