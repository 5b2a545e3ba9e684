pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" BINARY_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(test_support PUBLIC mayfly_front PkgConfig::CRITERION)

# One program for each folder: tests/NAME/*.c becomes tests/test-NAME in the build directory.
file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.c)
list(TRANSFORM test_sources REPLACE "/.*" "" OUTPUT_VARIABLE suites)
list(REMOVE_DUPLICATES suites)
foreach(suite IN LISTS suites)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.c)
  add_executable(test-${suite} ${sources})
  target_compile_options(test-${suite} PRIVATE -Wno-missing-prototypes)
  target_link_libraries(test-${suite} PRIVATE test_support)
  add_dependencies(test-${suite} mayfly)
endforeach()
add_dependencies(test-docs mayfly_shared)
add_dependencies(test-packaging mayfly_shared mayfly_manuals)
