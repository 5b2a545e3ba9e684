# What `cmake --install` and the .deb hold.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(generated ${PROJECT_BINARY_DIR}/packaging)

add_library(mayfly_shared SHARED $<TARGET_OBJECTS:mayfly_core>)
target_link_libraries(mayfly_shared PRIVATE $<TARGET_PROPERTY:mayfly_core,LINK_LIBRARIES>)
target_link_options(mayfly_shared PRIVATE LINKER:--version-script=${packaging}/libmayfly.map
  LINKER:-z,relro,-z,now)
target_include_directories(mayfly_shared INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(mayfly_shared PROPERTIES OUTPUT_NAME mayfly EXPORT_NAME mayfly
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${packaging}/libmayfly.map)
if(MAYFLY_SANITIZE)
  # A program that loads a sanitized library must link the sanitizer's run time itself.
  set(sanitizer_flag -fsanitize=${MAYFLY_SANITIZE})
  target_link_options(mayfly_shared INTERFACE ${sanitizer_flag})
endif()

# The .pc file finds its way from its own place, so `cmake --install --prefix` works.
file(RELATIVE_PATH pc_to_include
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${packaging}/mayfly.pc.in ${generated}/mayfly.pc @ONLY)
write_basic_package_version_file(${generated}/mayfly-config-version.cmake
  COMPATIBILITY SameMajorVersion)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
install(TARGETS mayfly_shared EXPORT mayfly)
install(FILES include/mayfly.h TYPE INCLUDE)
install(FILES ${generated}/mayfly.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(EXPORT mayfly NAMESPACE mayfly:: FILE mayfly-config.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/mayfly)
install(FILES ${generated}/mayfly-config-version.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/mayfly)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME command)
install(TARGETS mayfly)
