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

# Its loops over whole weights are for the compiler to vectorize.
set_source_files_properties(pith/panels.cpp PROPERTIES
  COMPILE_OPTIONS "-ftree-vectorize;-fno-trapping-math" SKIP_PRECOMPILE_HEADERS ON)
