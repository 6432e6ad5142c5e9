pith_sources(sources)
list(FILTER sources EXCLUDE REGEX /simd/)
add_library(pith_runtime STATIC ${sources})
add_library(Pith::runtime ALIAS pith_runtime)
target_include_directories(pith_runtime PUBLIC include)
target_compile_options(pith_runtime PRIVATE
  -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections)
find_package(Threads REQUIRED)
target_link_libraries(pith_runtime PUBLIC pith_schema PRIVATE pith_format Threads::Threads)

add_subdirectory(simd)
