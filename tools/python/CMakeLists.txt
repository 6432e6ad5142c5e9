# The runtime as the Python package loads it. It has its own C++ library, since the one that an
# interpreter has loaded may be older.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: pith_*; local: *; };")
file(CONFIGURE OUTPUT nothing.cpp CONTENT "")
add_library(pith_for_python MODULE ${CMAKE_CURRENT_BINARY_DIR}/nothing.cpp)
set_target_properties(pith_for_python PROPERTIES OUTPUT_NAME pith)
target_link_libraries(pith_for_python PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,pith_runtime>)
target_link_options(pith_for_python PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--gc-sections,--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
