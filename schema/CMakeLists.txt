pith_sources(sources)
# These are objects, so that they become part of the runtime's one archive.
add_library(pith_schema OBJECT ${sources})
set_target_properties(pith_schema PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(pith_schema PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(pith_schema PRIVATE
  -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections)

# The accessors that flatc generates from pith.fbs, as "schema/pith_generated.h".
# Only FlatBuffers' headers are used, so the host's serve a build for any processor.
find_path(PITH_FLATBUFFERS_HEADERS flatbuffers/flatbuffers.h REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_program(PITH_FLATC flatc REQUIRED)
set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/schema/pith_generated.h
  COMMAND ${PITH_FLATC} --cpp --scoped-enums -o ${generated}/schema
          ${CMAKE_CURRENT_SOURCE_DIR}/pith.fbs
  DEPENDS pith.fbs)
add_library(pith_format INTERFACE ${generated}/schema/pith_generated.h)
target_include_directories(pith_format SYSTEM INTERFACE ${generated} ${PITH_FLATBUFFERS_HEADERS})
