pith_sources(sources)
list(FILTER sources EXCLUDE REGEX "/runtime_stub/(simd|platforms)/")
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
add_subdirectory(simd)

# These kernels are plain loops that the compiler vectorizes for the baseline processor.
set(loops ${sources})
list(FILTER loops INCLUDE REGEX
  "/kernels/(elementwise/|image/|reduction/|movement/copy)|/api/camera")
set_source_files_properties(${loops} PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:MinSizeRel>:-O2>;-ftree-vectorize;-fno-trapping-math;-fno-math-errno")
