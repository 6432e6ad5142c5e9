# libpith_jni.so, for Gradle's externalNativeBuild. This folder lies in the runtime's source drop.
cmake_minimum_required(VERSION 3.22)
project(PithJni LANGUAGES CXX)

if(NOT TARGET Pith::runtime)
  add_subdirectory(.. pith)
endif()

set(PITH_ONLY_KERNELS "" CACHE FILEPATH "A source that includes pith/only_kernels.hpp")

add_library(pith_jni SHARED pith_jni.cpp ${PITH_ONLY_KERNELS})
target_compile_features(pith_jni PRIVATE cxx_std_20)
target_link_libraries(pith_jni PRIVATE Pith::runtime)
# Android 15 and later may have pages of 16 KiB.
target_link_options(pith_jni PRIVATE LINKER:-z,max-page-size=16384,--gc-sections,--exclude-libs,ALL)
