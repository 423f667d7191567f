# For ferry's own targets. Nothing here reaches a project that uses ferry.
function(ferry_warnings target)
  if(NOT PROJECT_IS_TOP_LEVEL)
    return()
  endif()
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${FERRY_WERROR})
endfunction()
