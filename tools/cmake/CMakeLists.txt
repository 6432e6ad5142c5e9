# Installs the package that `find_package(Pith)` reads. docs/cmake.md is its guide.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# This serves projects that use `add_subdirectory` instead.
include(PithAddModel.cmake)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Pith)
configure_package_config_file(PithConfig.cmake.in PithConfig.cmake
  INSTALL_DESTINATION ${package} PATH_VARS CMAKE_INSTALL_BINDIR)
write_basic_package_version_file(PithConfigVersion.cmake COMPATIBILITY SameMinorVersion)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME runtime)
install(TARGETS pith_runtime EXPORT PithTargets FILE_SET HEADERS)
install(EXPORT PithTargets NAMESPACE Pith:: DESTINATION ${package})
install(FILES PithAddModel.cmake ${CMAKE_CURRENT_BINARY_DIR}/PithConfig.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/PithConfigVersion.cmake
        DESTINATION ${package})

if(NOT PITH_RUNTIME_ONLY)
  set_target_properties(pith PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS pith COMPONENT converter)
endif()
