cmake_minimum_required(VERSION 3.22)
project(mayfly VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "Run untrusted code in hardened, throwaway Docker containers")

option(MAYFLY_TESTS "Build the tests (needs Criterion)" OFF)
option(MAYFLY_WERROR "Treat warnings as errors" OFF)
set(MAYFLY_SANITIZE "" CACHE STRING "Sanitizers for host code, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2")
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
  -fstack-protector-strong $<$<BOOL:${MAYFLY_WERROR}>:-Werror>)
add_link_options(LINKER:--as-needed LINKER:-z,relro,-z,now)
include_directories(include src)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(CORE REQUIRED IMPORTED_TARGET libcurl json-c libarchive libcrypto libssl)
find_library(HTTP_PARSER http_parser REQUIRED)

# Sets `out` to the C files under the given folders of src/.
function(mayfly_sources out)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.c")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
  set(${out} ${files} PARENT_SCOPE)
endfunction()

include(cmake/supervisor.cmake)
include(cmake/assets.cmake)

add_library(mayfly_flags INTERFACE)
if(MAYFLY_SANITIZE)
  target_compile_options(mayfly_flags INTERFACE -fsanitize=${MAYFLY_SANITIZE}
    -fno-sanitize-recover=all -fno-omit-frame-pointer -g -U_FORTIFY_SOURCE)
  target_link_options(mayfly_flags INTERFACE -fsanitize=${MAYFLY_SANITIZE})
endif()

# What libmayfly is made of.
mayfly_sources(core_sources base engine wire runtime egress sandbox api)
add_library(mayfly_core STATIC ${core_sources} ${assets_source})
target_link_libraries(mayfly_core PUBLIC PkgConfig::CORE ${HTTP_PARSER} Threads::Threads m mayfly_flags)

# What only the command and the tests use.
mayfly_sources(front_sources batch eval gateway cli)
list(FILTER front_sources EXCLUDE REGEX "/cli/main\\.c$")
add_library(mayfly_front STATIC ${front_sources})
target_link_libraries(mayfly_front PUBLIC mayfly_core)
include(cmake/gateway.cmake)

add_executable(mayfly src/cli/main.c)
target_link_libraries(mayfly PRIVATE mayfly_front)

include(cmake/install.cmake)
include(cmake/fuzz.cmake)
if(MAYFLY_TESTS)
  add_subdirectory(tests)
endif()
