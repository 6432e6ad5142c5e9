pith_sources(sources)
add_library(pith_runtime STATIC ${sources})
add_library(Pith::runtime ALIAS pith_runtime)
set_target_properties(pith_runtime PROPERTIES OUTPUT_NAME pith EXPORT_NAME runtime)
target_sources(pith_runtime PUBLIC
  FILE_SET HEADERS BASE_DIRS include FILES
  include/pith/camera.h include/pith/only_kernels.hpp include/pith/pith.h include/pith/pith.hpp)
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
file(GLOB targets simd/targets/*.cpp)
set_source_files_properties(${targets} PROPERTIES
  COMPILE_OPTIONS "-O2;-fno-math-errno" SKIP_PRECOMPILE_HEADERS ON)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Early scheduling hoists all of a tile's loads, and then spills its sums.
  set_property(SOURCE ${targets} APPEND PROPERTY COMPILE_OPTIONS -fno-schedule-insns)
endif()
if(PITH_RUNTIME_ONLY AND NOT PITH_TESTS)
  set_source_files_properties(simd/simd.cpp PROPERTIES COMPILE_DEFINITIONS PITH_FOR_APPS)
endif()

# These kernels are plain loops that the compiler vectorizes for the baseline processor.
set(loops ${sources})
list(FILTER loops INCLUDE REGEX
  "/kernels/(elementwise/|image/|reduction/|movement/copy)|/api/camera")
set_source_files_properties(${loops} PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:MinSizeRel>:-O2>;-ftree-vectorize;-fno-trapping-math;-fno-math-errno")
