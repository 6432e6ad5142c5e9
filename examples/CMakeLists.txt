# A project of its own, which builds against an installed Pith. See README.md.
cmake_minimum_required(VERSION 3.25)
project(PithExamples LANGUAGES C CXX)

find_package(Pith REQUIRED)

pith_add_model(classifier MODEL models/classifier.onnx EMBED)
pith_add_model(differences MODEL models/differences.onnx EMBED FLAGS --allow-custom)

add_executable(run_file run_file.c)
target_link_libraries(run_file PRIVATE Pith::runtime)

add_executable(wrapper wrapper.cpp)
target_link_libraries(wrapper PRIVATE Pith::runtime)
target_compile_features(wrapper PRIVATE cxx_std_20)

add_executable(embedded embedded.c)
target_link_libraries(embedded PRIVATE classifier)

add_executable(custom_operator custom_operator.c)
target_link_libraries(custom_operator PRIVATE differences)
