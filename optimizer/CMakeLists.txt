find_package(fmt REQUIRED)
find_path(PITH_XXHASH_INCLUDE xxhash.h REQUIRED)

pith_sources(sources)
add_library(pith_optimizer STATIC ${sources})
target_include_directories(pith_optimizer SYSTEM PUBLIC ${PITH_XXHASH_INCLUDE})
target_link_libraries(pith_optimizer PUBLIC pith_runtime fmt::fmt)
pith_precompile(pith_optimizer <fmt/format.h> <fmt/ranges.h>)
