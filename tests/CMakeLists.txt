find_package(GTest REQUIRED)

# Adds one program from the .cpp files in and below tests/FOLDER. Optimizing a test would take more
# time than it saves.
function(pith_test folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE GTest::gtest_main GTest::gmock ${ARGN})
  target_compile_options(${folder}_tests PRIVATE -O0 -UNDEBUG)
  pith_precompile(${folder}_tests <gmock/gmock.h> <gtest/gtest.h>)
  add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()

pith_test(schema pith_schema)
pith_test(runtime_stub pith_runtime pith_format)
if(NOT PITH_RUNTIME_ONLY)
  pith_test(optimizer pith_converter)
  pith_test(converter pith_converter)
endif()
if(NOT PITH_RUNTIME_ONLY AND NOT PITH_SANITIZE AND LINUX)
  add_subdirectory(../examples examples)
  add_executable(pith_with_faults planted/faults.cpp)
  target_link_libraries(pith_with_faults PRIVATE pith_cli)
  target_link_options(pith_with_faults PRIVATE
    LINKER:--wrap=pith_session_restore_state,--wrap=pith_session_truncate_state
    LINKER:--wrap=pith_session_reset_state,--wrap=_ZN4pith10rule_tableEv
    LINKER:--wrap=_ZN4pith7runtime11function_ofENS_2OpEPKNS0_7Catalog5EntryE)
endif()
if(PITH_SANITIZE)
  add_subdirectory(fuzz)
endif()
