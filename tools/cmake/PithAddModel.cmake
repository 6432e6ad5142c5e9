cmake_policy(VERSION 3.25)

# pith_add_model(<name> MODEL <file.onnx> [EMBED] [OUTPUT <file.pith>] [FLAGS <flag>...])
#
# Makes a library <name> that converts the model at build time. Linking to it gives the header
# <name>.h and Pith::runtime, and with EMBED the model's bytes. The converted file's path is the
# target's property PITH_FILE. FLAGS are those of `pith convert`. The files that they read are
# looked for in the source folder, and then in the build folder.
function(pith_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "EMBED" "MODEL;OUTPUT" "FLAGS")
  if(NOT DEFINED arg_MODEL OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "The form is: pith_add_model(<name> MODEL <file.onnx> [EMBED] "
                        "[OUTPUT <file.pith>] [FLAGS <flag>...])")
  endif()
  _pith_find_converter(converter)
  _pith_locate_inputs(flags inputs "${arg_FLAGS}")

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/pith_models/${name}")
  if(NOT DEFINED arg_OUTPUT)
    set(arg_OUTPUT "${name}.pith")
  endif()
  cmake_path(ABSOLUTE_PATH arg_MODEL)
  cmake_path(ABSOLUTE_PATH arg_OUTPUT BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE)
  cmake_path(GET arg_OUTPUT PARENT_PATH output_folder)
  # The depfile spells its target as -o does, so this keeps the build folder's name out of it.
  set(output "${arg_OUTPUT}")
  cmake_path(IS_PREFIX CMAKE_CURRENT_BINARY_DIR "${output}" is_inside)
  if(is_inside)
    cmake_path(RELATIVE_PATH output BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()

  set(sources "${folder}/${name}.h")
  set(embed "")
  if(arg_EMBED)
    list(APPEND sources "${folder}/${name}.c")
    set(embed --embed)
  endif()

  add_custom_command(
    OUTPUT "${arg_OUTPUT}" ${sources}
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}" "${output_folder}"
    COMMAND "${converter}" convert "${arg_MODEL}" ${flags}
            --depfile "${folder}/${name}.d" -o "${output}"
    # Older Makefile generators only add to this list, so a source that had gone would stay in it.
    COMMAND "${CMAKE_COMMAND}" -E rm -f "CMakeFiles/${name}.dir/compiler_depend.internal"
    COMMAND "${converter}" generate "${arg_OUTPUT}" -o "${folder}" --name "${name}" ${embed}
    DEPENDS "${arg_MODEL}" "${converter}" ${inputs}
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

# Makes the paths absolute that these flags read. Also lists those that the build makes, which must
# be made first; the depfile has the others.
function(_pith_locate_inputs flags_variable generated_variable words)
  set(reading "--?(prepend|append|plan|samples|inputs)")
  set(flags "")
  set(generated "")
  set(previous "")
  foreach(word IN LISTS words)
    set(path "")
    if(previous MATCHES "^${reading}$")
      set(prefix "")
      set(path "${word}")
    elseif(word MATCHES "^(${reading}=)(.*)")
      set(prefix "${CMAKE_MATCH_1}")
      set(path "${CMAKE_MATCH_3}")
    endif()
    set(previous "${word}")
    if(NOT path STREQUAL "" AND NOT path MATCHES "^(\\$<|--)")
      _pith_locate(path)
      set(word "${prefix}${path}")
      get_source_file_property(is_generated "${path}" GENERATED)
      if(is_generated)
        list(APPEND generated "${path}")
      endif()
    endif()
    string(REPLACE ";" "\\;" word "${word}")
    list(APPEND flags "${word}")
  endforeach()
  set(${flags_variable} "${flags}" PARENT_SCOPE)
  set(${generated_variable} "${generated}" PARENT_SCOPE)
endfunction()

# Takes a relative path from the source folder if it is there, and else from the build folder.
function(_pith_locate variable)
  if(IS_ABSOLUTE "${${variable}}")
    return()
  endif()
  set(located "${CMAKE_CURRENT_SOURCE_DIR}/${${variable}}")
  if(NOT EXISTS "${located}")
    # Should it turn up later, this has CMake look again.
    string(REGEX REPLACE "/+$" "" pattern "${located}")
    string(REGEX REPLACE "[[*?]" "[\\0]" pattern "${pattern}")
    file(GLOB found CONFIGURE_DEPENDS "${pattern}")
    set(located "${CMAKE_CURRENT_BINARY_DIR}/${${variable}}")
  endif()
  set(${variable} "${located}" PARENT_SCOPE)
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
