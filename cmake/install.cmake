# What `cmake --install` and the .deb hold.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(generated ${PROJECT_BINARY_DIR}/packaging)

add_library(mayfly_shared SHARED $<TARGET_OBJECTS:mayfly_core>)
target_link_libraries(mayfly_shared PRIVATE $<TARGET_PROPERTY:mayfly_core,LINK_LIBRARIES>)
target_link_options(mayfly_shared PRIVATE LINKER:--version-script=${packaging}/libmayfly.map)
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

add_executable(mayfly-describe packaging/describe.c)
target_link_libraries(mayfly-describe PRIVATE mayfly_front)
set_target_properties(mayfly-describe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${generated})

# Makes and installs the file that `mayfly-describe what` prints.
function(mayfly_describe what name destination)
  add_custom_command(OUTPUT ${generated}/${name}
    COMMAND mayfly-describe ${what} > ${generated}/${name}
    DEPENDS mayfly-describe ${ARGN} VERBATIM)
  target_sources(mayfly_manuals PRIVATE ${generated}/${name})
  install(FILES ${generated}/${name} DESTINATION ${destination})
endfunction()

add_custom_target(mayfly_manuals ALL)
configure_file(${packaging}/mayfly.1.in ${generated}/template.1 @ONLY)
mayfly_describe(${generated}/template.1 mayfly.1 ${CMAKE_INSTALL_MANDIR}/man1 ${generated}/template.1)
mayfly_describe(bash mayfly ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
mayfly_describe(fish mayfly.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
# Debian's zsh looks in site-functions under /usr/local only.
if(CMAKE_INSTALL_PREFIX STREQUAL "/usr" AND EXISTS /etc/debian_version)
  mayfly_describe(zsh _mayfly ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
else()
  mayfly_describe(zsh _mayfly ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
endif()

configure_file(${packaging}/mayfly.service.in ${generated}/mayfly.service @ONLY)
install(FILES ${generated}/mayfly.service DESTINATION lib/systemd/system)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
# With the sources that the pages link to.
install(DIRECTORY docs examples image include seccomp TYPE DOC PATTERN __pycache__ EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The mayfly project")
set(CPACK_PACKAGE_DESCRIPTION "The mayfly command, and libmayfly with its header.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# The engine may be on another machine.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
  "docker.io | docker-ce | moby-engine, ca-certificates, mmdebstrap, debian-archive-keyring, uidmap")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openssh-client, runsc")
include(CPack)
