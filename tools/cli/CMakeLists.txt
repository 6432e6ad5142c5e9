find_package(gflags REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

set(page ${PROJECT_SOURCE_DIR}/tools/html)
file(GLOB page_files CONFIGURE_DEPENDS ${page}/*.html ${page}/*.css ${page}/*.js)
add_custom_command(OUTPUT page_files.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=page_files.cpp -P ${page}/embed.cmake
  DEPENDS ${page}/embed.cmake ${page_files} VERBATIM)

pith_sources(sources)
add_executable(pith ${sources} page_files.cpp)
target_link_libraries(pith PRIVATE pith_converter gflags nlohmann_json::nlohmann_json ZLIB::ZLIB)
add_executable(Pith::converter ALIAS pith)
