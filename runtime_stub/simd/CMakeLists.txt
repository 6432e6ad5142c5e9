# Highway serves as headers only: each target's table is compiled with that target's own flags.
# tools/development/source_drop.py lists the same targets.
find_path(PITH_HIGHWAY_HEADERS hwy/highway.h REQUIRED NO_CMAKE_FIND_ROOT_PATH)

function(pith_simd_target name sources)
  set(library pith_simd_${name})
  add_library(${library} OBJECT ${sources})
  target_link_libraries(${library} PRIVATE pith_schema)
  target_include_directories(${library} SYSTEM PRIVATE ${PITH_HIGHWAY_HEADERS})
  target_compile_definitions(${library} PRIVATE PITH_TARGET=${name} HWY_DISABLE_PCLMUL_AES)
  target_compile_options(${library} PRIVATE
    -O2 -fno-exceptions -fno-rtti -fno-math-errno -ffunction-sections -fdata-sections ${ARGN})
  target_sources(pith_runtime PRIVATE $<TARGET_OBJECTS:${library}>)
endfunction()

target_sources(pith_runtime PRIVATE simd.cpp)
if(PITH_RUNTIME_ONLY AND NOT PITH_TESTS)
  set_source_files_properties(simd.cpp TARGET_DIRECTORY pith_runtime
    PROPERTIES COMPILE_DEFINITIONS PITH_FOR_APPS)
endif()
set(both table.cpp byte_products.cpp)
pith_simd_target(scalar "${both}" -DHWY_COMPILE_ONLY_SCALAR)

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ cstddef PITH_X86)
check_cxx_symbol_exists(__aarch64__ cstddef PITH_ARM)
if(PITH_X86)
  set(avx2 -DHWY_COMPILE_ONLY_STATIC -mavx2 -mfma -mf16c -mbmi -mbmi2)
  pith_simd_target(avx2 "${both}" ${avx2} -mno-avx512f)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512cd -mavx512dq -mavx512vl)
  pith_simd_target(avx512 table.cpp ${avx512})
  pith_simd_target(vnni byte_products.cpp ${avx512} -mavx512vnni -DPITH_DOT_PRODUCT)
elseif(PITH_ARM)
  # GCC's early scheduling hoists all of a tile's loads, and then spills its sums.
  set(neon -DHWY_COMPILE_ONLY_STATIC -DHWY_DISABLED_TARGETS=HWY_ALL_SVE
    $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  pith_simd_target(neon "${both}" ${neon})
  pith_simd_target(neon_dot byte_products.cpp ${neon} -march=armv8.2-a+dotprod -DPITH_DOT_PRODUCT)
endif()
