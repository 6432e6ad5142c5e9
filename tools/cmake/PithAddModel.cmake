cmake_policy(VERSION 3.25)

# pith_add_model(<name> MODEL <file.onnx> [EMBED] [OUTPUT <file.pith>] [FLAGS <flag>...])
#
# Makes a library <name> that converts the model at build time. Linking to it gives the header
# <name>.h and Pith::runtime, and with EMBED the model's bytes. The converted file's path is the
# target's property PITH_FILE. FLAGS are those of `pith convert`.
function(pith_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "EMBED" "MODEL;OUTPUT" "FLAGS")
  if(NOT DEFINED arg_MODEL OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "The form is: pith_add_model(<name> MODEL <file.onnx> [EMBED] "
                        "[OUTPUT <file.pith>] [FLAGS <flag>...])")
  endif()
  _pith_find_converter(converter)

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/pith_models/${name}")
  if(NOT DEFINED arg_OUTPUT)
    set(arg_OUTPUT "${name}.pith")
  endif()
  cmake_path(ABSOLUTE_PATH arg_MODEL)
  cmake_path(ABSOLUTE_PATH arg_OUTPUT BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE)
  cmake_path(GET arg_OUTPUT PARENT_PATH output_folder)

  set(sources "${folder}/${name}.h")
  set(embed "")
  if(arg_EMBED)
    list(APPEND sources "${folder}/${name}.c")
    set(embed --embed)
  endif()

  add_custom_command(
    OUTPUT "${arg_OUTPUT}" ${sources}
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}" "${output_folder}"
    COMMAND "${converter}" convert "${arg_MODEL}" -o "${arg_OUTPUT}"
            --depfile "${folder}/${name}.d" ${arg_FLAGS}
    COMMAND "${converter}" generate "${arg_OUTPUT}" -o "${folder}" --name "${name}" ${embed}
    DEPENDS "${arg_MODEL}" "${converter}"
    DEPFILE "${folder}/${name}.d"
    COMMENT "Converting the model ${name}"
    VERBATIM)

  if(arg_EMBED)
    add_library(${name} STATIC ${sources})
    # Of the languages that it is valid in, this is the one that the project is sure to have.
    set_source_files_properties("${folder}/${name}.c" PROPERTIES LANGUAGE CXX)
    # Link-time optimization does not see the symbols that assembly defines.
    set_target_properties(${name} PROPERTIES
      POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF)
    target_link_libraries(${name} PUBLIC Pith::runtime)
  else()
    add_library(${name} INTERFACE ${sources})
    target_link_libraries(${name} INTERFACE Pith::runtime)
  endif()
  target_include_directories(${name} INTERFACE "${folder}")
  set_target_properties(${name} PROPERTIES PITH_FILE "${arg_OUTPUT}")
endfunction()

# pith_keep_only_kernels(<target> <model>...)
#
# Leaves out of a program or a shared library all of the runtime that these models do not need, which
# pith_add_model has made. Further calls add to the list.
function(pith_keep_only_kernels target)
  get_target_property(type ${target} TYPE)
  if(NOT type MATCHES "EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY")
    message(FATAL_ERROR "pith_keep_only_kernels acts when a program or a shared library is linked. "
                        "Call it on the one that ${target} goes into.")
  endif()
  set_property(TARGET ${target} APPEND PROPERTY PITH_KEPT_MODELS ${ARGN})
  target_link_libraries(${target} PRIVATE ${ARGN})
  get_target_property(has_source ${target} PITH_KERNELS_SOURCE)
  if(has_source)
    return()
  endif()

  set(models "$<TARGET_PROPERTY:${target},PITH_KEPT_MODELS>")
  set(source "${CMAKE_CURRENT_BINARY_DIR}/pith_models/${target}_kernels.cpp")
  file(GENERATE OUTPUT "${source}" CONTENT "#include \"$<JOIN:${models},.h\"\n#include \">.h\"
#define PITH_KERNELS $<UPPER_CASE:$<JOIN:${models},_KERNELS >>_KERNELS
#include <pith/only_kernels.hpp>\n")
  set_property(TARGET ${target} PROPERTY PITH_KERNELS_SOURCE "${source}")
  target_sources(${target} PRIVATE "${source}")
  target_compile_features(${target} PRIVATE cxx_std_17)
  if(APPLE)
    target_link_options(${target} PRIVATE LINKER:-dead_strip)
  else()
    target_link_options(${target} PRIVATE LINKER:--gc-sections,--exclude-libs,libpith.a)
  endif()
endfunction()

# Finds the program that PITH_CONVERTER names, else the one being built, else the host's.
function(_pith_find_converter variable)
  if(NOT PITH_CONVERTER AND TARGET Pith::converter)
    get_target_property(converter Pith::converter ALIASED_TARGET)
  else()
    find_program(PITH_CONVERTER pith NO_CMAKE_FIND_ROOT_PATH)
    set(converter "${PITH_CONVERTER}")
  endif()
  if(NOT converter)
    message(FATAL_ERROR "pith_add_model needs a `pith` that runs on this machine. Put it on the "
                        "PATH, or configure with -DPITH_CONVERTER=/path/to/pith.")
  endif()
  set(${variable} "${converter}" PARENT_SCOPE)
endfunction()
