# The libFuzzer targets: fuzz/NAME_fuzz.c becomes fuzz-NAME. scripts/fuzz builds and runs them.
# Without the option they are plain objects, built only on request, so that lint knows their flags.
option(MAYFLY_FUZZ "Build the fuzz targets (needs clang)" OFF)
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*_fuzz.c)
if(NOT MAYFLY_FUZZ)
  add_library(fuzz-objects OBJECT EXCLUDE_FROM_ALL ${fuzz_sources} fuzz/fuzz.c)
  target_link_libraries(fuzz-objects PRIVATE mayfly_front)
  return()
endif()

target_compile_options(mayfly_flags INTERFACE -fsanitize=fuzzer-no-link)
foreach(source ${fuzz_sources})
  string(REGEX REPLACE ".*/(.+)_fuzz\\.c" "fuzz-\\1" target ${source})
  add_executable(${target} ${source} fuzz/fuzz.c)
  target_link_libraries(${target} PRIVATE mayfly_front -fsanitize=fuzzer)

  # Each function that a target stands in for: see STAND_IN in fuzz/fuzz.h.
  foreach(file ${source} ${PROJECT_SOURCE_DIR}/fuzz/fuzz.c)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(STRINGS ${file} names REGEX "^[a-z]+ STAND_IN")
    list(TRANSFORM names REPLACE ".*STAND_IN\\(([a-z_]+)\\).*" "LINKER:--wrap=\\1")
    target_link_options(${target} PRIVATE ${names})
  endforeach()
endforeach()
