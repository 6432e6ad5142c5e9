cmake_minimum_required(VERSION 3.25)
project(Pith VERSION 0.1.0 LANGUAGES C CXX)

option(PITH_RUNTIME_ONLY "Build only the on-device runtime" ${CMAKE_CROSSCOMPILING})
option(PITH_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Contraction would make folded constants, and so the file's bytes, depend on the processor.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

if(PITH_RUNTIME_ONLY)
  # This lets a 32-bit process map a model that lies beyond 2 GiB in an archive.
  add_compile_definitions(_FILE_OFFSET_BITS=64)
endif()

# Lists the .cpp files in and below the current folder.
function(pith_sources variable)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Precompiles the standard headers and any further ones, which would take most of the build's time.
function(pith_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <chrono> <cmath> <deque> <filesystem> <functional> <map> <memory> <numeric>
    <optional> <ranges> <set> <span> <string> <unordered_map> <unordered_set> <variant> <vector>
    ${ARGN})
endfunction()

# Lets a target's sources include the bytes of some files as `header`.
function(pith_embed target header)
  set(output ${PROJECT_BINARY_DIR}/generated/${header})
  set(script ${PROJECT_SOURCE_DIR}/tools/cmake/embed.cmake)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} "-DFILES=${ARGN}" -P ${script}
    DEPENDS ${script} ${ARGN} VERBATIM)
  target_sources(${target} PRIVATE ${output})
  target_include_directories(${target} SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
endfunction()

# Each folder links only to those before it.
add_subdirectory(schema)
add_subdirectory(runtime_stub)
if(NOT PITH_RUNTIME_ONLY)
  add_subdirectory(optimizer)
  add_subdirectory(converter)
  add_subdirectory(tools)
endif()
add_subdirectory(tools/cmake)

if(PITH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
