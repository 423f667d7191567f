# cmake -P cmake/chart.cmake
# Draws docs/speed.svg, and rewrites the table in docs/performance.md, from docs/results.json.

cmake_minimum_required(VERSION 3.25)
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)
file(READ "${root}/docs/results.json" results)

# Each bar: row|case|its caption.
set(bars
  "cold|24 MiB up|Upload a std::vector, 24 MiB, beside cudaMemcpy"
  "cold|24 MiB down|Download to a std::vector, 24 MiB, beside cudaMemcpy"
  "cold|2 MiB up|Upload a std::vector, 2 MiB, beside cudaMemcpy"
  "file|2 GiB from the page cache, beside safetensors|Load a cached file of 2 GiB, beside safetensors"
  "busy_host|4 MiB up, the other cores busy|Upload 4 MiB on a busy host, beside cudaMemcpy"
  "pinned|16 MiB up|Upload pinned memory, beside cudaMemcpy"
  "alloc_tensors|200 live, 4 KiB to 512 MiB, beside PyTorch|Allocate and free tensors, beside PyTorch's allocator"
  "pin_cold|1024 MiB, made and freed|Allocate 1 GiB of pinned memory, beside cudaMallocHost"
  "column|strided device to pinned|Download a column, beside cudaMemcpy2D"
  "face|x face of 500^3 doubles, beside a hand-written kernel|Copy a face of a 3D grid, beside a hand-written kernel"
  "batch|100 x 256 B from plain|Upload 100 small vectors, beside packing them by hand")
set(left 380)
set(pixels_per_unit 36)

# CMake has only integers, and reads 2.5 as 2.5 but 2.1 as 2.1000000000000001.
function(rounded out number digits)
  string(REGEX MATCH "^([0-9]+)\\.?([0-9]*)" ignored "${number}")
  string(REPEAT 0 ${digits} zeros)
  math(EXPR kept "${digits} + 1")
  string(SUBSTRING "${CMAKE_MATCH_2}000" 0 ${kept} fraction)
  math(EXPR scaled "(${CMAKE_MATCH_1}${fraction} + 5) / 10")
  math(EXPR whole "${scaled} / 1${zeros}")
  math(EXPR part "1${zeros} + ${scaled} % 1${zeros}")
  string(SUBSTRING "${part}" 1 -1 part)
  set(${out} "${whole}.${part}" PARENT_SCOPE)
endfunction()

set(table "| Row | Case | ferry | Baseline | Unit | Ratio |\n|---|---|--:|--:|---|--:|\n")
set(drawing "")
set(y 44)
string(JSON count LENGTH "${results}")
math(EXPR last "${count} - 1")
foreach(i RANGE ${last})
  foreach(field row case ferry baseline unit ratio)
    string(JSON ${field} GET "${results}" ${i} ${field})
  endforeach()
  rounded(ferry ${ferry} 1)
  rounded(baseline ${baseline} 1)
  rounded(fine ${ratio} 2)
  string(APPEND table "| `${row}` | ${case} | ${ferry} | ${baseline} | ${unit} | ${fine} |\n")
  foreach(bar IN LISTS bars)
    string(REGEX MATCH "^(.*)\\|([^|]*)$" ignored "${bar}")
    set(caption "${CMAKE_MATCH_2}")
    if(CMAKE_MATCH_1 STREQUAL "${row}|${case}")
      rounded(coarse ${ratio} 1)
      string(REPLACE "." "" tenths ${coarse})
      math(EXPR width "${tenths} * ${pixels_per_unit} / 10")
      math(EXPR line "${y} + 14")
      math(EXPR after "${left} + ${width} + 6")
      string(APPEND drawing "<text x='${left}' dx='-8' y='${line}' text-anchor='end'>${caption}</text>"
        "<rect x='${left}' y='${y}' width='${width}' height='19' fill='#2a7ab0'/>"
        "<text x='${after}' y='${line}'>${coarse}x</text>\n")
      math(EXPR y "${y} + 27")
    endif()
  endforeach()
endforeach()

math(EXPR level "${left} + ${pixels_per_unit}")
math(EXPR height "${y} + 22")
file(WRITE "${root}/docs/speed.svg"
  "<svg xmlns='http://www.w3.org/2000/svg' width='800' height='${height}' font-family='sans-serif' font-size='13'>\n"
  "<rect width='100%' height='100%' fill='white'/>\n"
  "<text x='12' y='24' font-weight='bold'>Times as fast as the baseline</text>\n${drawing}"
  "<path d='M${level} 38V${y}' stroke='black' stroke-dasharray='3'/>"
  "<text x='${level}' y='${y}' dy='14' text-anchor='middle'>level</text>\n</svg>\n")

file(READ "${root}/docs/performance.md" page)
string(REGEX REPLACE "(<!-- results -->\n).*(<!-- end -->)" "\\1${table}\\2" page "${page}")
file(WRITE "${root}/docs/performance.md" "${page}")
