# Only the `sanitize` and `fuzz` presets build this. See README.md.

pith_precompile(pith_runtime)

find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX REQUIRED)

add_library(pith_fuzz_run OBJECT bounded_run.cpp)
target_link_libraries(pith_fuzz_run PUBLIC pith_runtime)
add_library(pith_fuzz_convert OBJECT conversion.cpp)
target_link_libraries(pith_fuzz_convert PUBLIC pith_converter)

# Adds the program fuzz_NAME, and a test that gives it all that it ever found.
function(pith_fuzzer name)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  file(GLOB findings CONFIGURE_DEPENDS findings/${name}/*)
  if(findings)
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} -timeout=60 -rss_limit_mb=1024 ${findings})
  endif()
endfunction()

pith_fuzzer(pith pith_fuzz_run)
pith_fuzzer(ir pith_fuzz_run pith_fuzz_convert)
pith_fuzzer(onnx pith_fuzz_run pith_fuzz_convert ONNX::onnx_proto protobuf::libprotobuf)
target_sources(fuzz_onnx PRIVATE onnx_mutator.cpp)
pith_fuzzer(npy pith_tensors)
