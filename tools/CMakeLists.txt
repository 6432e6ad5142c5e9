find_package(gflags REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
# Only its header: `pith verify` loads the library at run time, where it is installed.
find_path(PITH_ONNXRUNTIME_HEADERS onnxruntime/core/session/onnxruntime_c_api.h REQUIRED)

file(GLOB page_files CONFIGURE_DEPENDS html/*.html html/*.css html/*.js)
add_custom_command(OUTPUT page_files.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=page_files.cpp -P ${CMAKE_CURRENT_SOURCE_DIR}/html/embed.cmake
  DEPENDS html/embed.cmake ${page_files} VERBATIM)

# Objects, so that the tests can link the command with faults planted in it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS check/*.cpp cli/*.cpp verify/*.cpp)
add_library(pith_command OBJECT ${sources} page_files.cpp)
target_include_directories(pith_command SYSTEM PRIVATE ${PITH_ONNXRUNTIME_HEADERS})
target_link_libraries(pith_command PUBLIC
  pith_converter gflags nlohmann_json::nlohmann_json ZLIB::ZLIB)
pith_precompile(pith_command <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp>)
set_source_files_properties(check/typed_json.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
# Little of a command's time is spent in these, and much of the build's.
target_compile_options(pith_command PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(pith)
target_link_libraries(pith PRIVATE pith_command)
add_executable(Pith::converter ALIAS pith)

add_subdirectory(python)
