# Compiles the files that an installed binary needs into the library: see src/base/assets.h.
file(GLOB_RECURSE asset_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  image/* seccomp/*.json src/*.html src/*.css src/*.js src/*.json src/*.py)
list(FILTER asset_files EXCLUDE REGEX "__pycache__|\\.md$")

set(assets_source ${PROJECT_BINARY_DIR}/assets.c)
add_custom_command(OUTPUT ${assets_source}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${assets_source} -DROOT=${PROJECT_SOURCE_DIR}
    "-DFILES=${asset_files}" -DSUPERVISOR=$<TARGET_FILE:mayfly-supervisor>
    -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${asset_files} mayfly-supervisor cmake/embed.cmake
  COMMENT "Embedding the image files"
  VERBATIM)
