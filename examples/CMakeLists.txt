# A project of its own, which builds against an installed Pith. See README.md.
cmake_minimum_required(VERSION 3.25)
project(PithExamples LANGUAGES C CXX)

if(NOT TARGET Pith::runtime)
  find_package(Pith REQUIRED)
endif()

pith_add_model(classifier MODEL models/classifier.onnx EMBED)
pith_add_model(differences MODEL models/differences.onnx EMBED FLAGS --allow-custom)

add_executable(run_file run_file.c)
target_link_libraries(run_file PRIVATE Pith::runtime)

foreach(program wrapper voice read_text)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE Pith::runtime)
  target_compile_features(${program} PRIVATE cxx_std_20)
endforeach()

add_executable(embedded embedded.c)
target_link_libraries(embedded PRIVATE classifier)

add_executable(custom_operator custom_operator.c)
target_link_libraries(custom_operator PRIVATE differences)
