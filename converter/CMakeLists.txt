find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX REQUIRED)

pith_sources(sources)
add_library(pith_converter STATIC ${sources})
target_compile_definitions(pith_converter PRIVATE PITH_VERSION="${PROJECT_VERSION}")
target_link_libraries(pith_converter
  PUBLIC pith_optimizer
  PRIVATE pith_format ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
