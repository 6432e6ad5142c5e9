find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX REQUIRED)

pith_sources(sources)
add_library(pith_converter STATIC ${sources})
target_compile_definitions(pith_converter PRIVATE PITH_VERSION="${PROJECT_VERSION}")
target_link_libraries(pith_converter
  PUBLIC pith_optimizer
  PRIVATE pith_format ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf absl::flat_hash_map absl::flat_hash_set
          ${CMAKE_DL_LIBS})
pith_precompile(pith_converter <fmt/format.h> <fmt/ranges.h> <onnx/onnx_pb.h>)

file(GLOB interpreters CONFIGURE_DEPENDS */interpreter.py)
foreach(script IN LISTS interpreters)
  cmake_path(RELATIVE_PATH script BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
  pith_embed(pith_converter ${name}.inc ${script})
endforeach()

# Its loops over whole weights are for the compiler to vectorize.
set_source_files_properties(weights/panels.cpp PROPERTIES
  COMPILE_OPTIONS "-ftree-vectorize;-fno-trapping-math" SKIP_PRECOMPILE_HEADERS ON)
