pith_sources(sources)
add_library(pith_runtime STATIC ${sources})
add_library(Pith::runtime ALIAS pith_runtime)
# An app's library then exports the C API at most, and its linker can drop what it does not call.
set_target_properties(pith_runtime PROPERTIES OUTPUT_NAME pith EXPORT_NAME runtime
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_sources(pith_runtime PUBLIC
  FILE_SET HEADERS BASE_DIRS include FILES
  include/pith/camera.h include/pith/only_kernels.hpp include/pith/pith.h include/pith/pith.hpp
  include/pith/variants.def)
target_compile_options(pith_runtime PRIVATE
  -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections)
target_compile_definitions(pith_runtime PRIVATE PITH_VERSION="${PROJECT_VERSION}")
find_package(Threads REQUIRED)
target_link_libraries(pith_runtime
  PUBLIC $<BUILD_INTERFACE:pith_schema>
  PRIVATE $<BUILD_INTERFACE:pith_format> Threads::Threads)

# Only Highway's headers are used, so the host's serve a build for any processor.
find_path(PITH_HIGHWAY_HEADERS hwy/highway.h REQUIRED NO_CMAKE_FIND_ROOT_PATH)
target_include_directories(pith_runtime SYSTEM PRIVATE ${PITH_HIGHWAY_HEADERS})
if(PITH_RUNTIME_ONLY AND NOT PITH_TESTS)
  set_source_files_properties(simd/dispatch.cpp PROPERTIES COMPILE_DEFINITIONS PITH_FOR_APPS)
endif()
include(hot_loops.cmake)
