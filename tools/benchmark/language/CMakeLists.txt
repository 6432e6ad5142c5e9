# Builds llama.cpp's library, and the few calls around it that Python needs.
cmake_minimum_required(VERSION 3.24)
project(llama_peer C CXX)

set(CMAKE_BUILD_TYPE Release)
set(BUILD_SHARED_LIBS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(GGML_OPENMP OFF CACHE BOOL "")
set(GGML_CCACHE OFF CACHE BOOL "")
set(LLAMA_ALL_WARNINGS OFF CACHE BOOL "")
add_subdirectory(${LLAMA_SOURCES} llama EXCLUDE_FROM_ALL)

# All arithmetic is in ggml, which keeps its -O3. The rest only describes graphs, and takes far
# longer to optimize than to run, above all the architectures that are never loaded.
get_target_property(needed llama SOURCES)
set(others ${needed})
list(FILTER others INCLUDE REGEX "/src/models/")
list(FILTER others EXCLUDE REGEX "/src/models/llama.cpp$")
list(REMOVE_ITEM needed ${others})
add_library(other_architectures OBJECT ${others})
set_target_properties(other_architectures PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16 POSITION_INDEPENDENT_CODE ON COMPILE_OPTIONS -O0
  INCLUDE_DIRECTORIES $<TARGET_PROPERTY:llama,INCLUDE_DIRECTORIES>)
set_target_properties(llama PROPERTIES
  UNITY_BUILD OFF SOURCES "${needed};$<TARGET_OBJECTS:other_architectures>")
target_compile_options(llama PRIVATE -O1)

add_library(calls MODULE calls.c)
target_link_libraries(calls PRIVATE llama)
