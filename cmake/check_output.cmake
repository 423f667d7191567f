# cmake -DPROGRAM=... -DPAGE=... -P check_output.cmake
# Fails unless the program succeeds, and prints exactly what the page shows under "Output".

execute_process(COMMAND "${PROGRAM}" OUTPUT_VARIABLE printed RESULT_VARIABLE status)
if(status EQUAL 77)
  message("skipped: ${printed}")
  return()
elseif(NOT status EQUAL 0)
  message(FATAL_ERROR "${PROGRAM} failed (${status}):\n${printed}")
endif()
file(READ "${PAGE}" page)
string(FIND "${page}" "## Output\n\n```text\n${printed}```" found)
if(found EQUAL -1)
  message(FATAL_ERROR "${PAGE} does not show what the program printed:\n${printed}")
endif()
