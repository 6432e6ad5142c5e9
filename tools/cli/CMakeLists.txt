find_package(gflags REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

pith_sources(sources)
add_executable(pith ${sources})
target_link_libraries(pith PRIVATE pith_converter gflags nlohmann_json::nlohmann_json ZLIB::ZLIB)
add_executable(Pith::converter ALIAS pith)
