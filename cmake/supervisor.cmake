# PID 1 of every container. It is static, so that it runs in any image, and therefore never
# sanitized. Its bytes are part of every image's tag, so no build type or path may change them.
mayfly_sources(supervisor_sources supervisor wire)
foreach(name buffer clock error io json text)
  list(APPEND supervisor_sources src/base/${name}.c)
endforeach()

find_library(ARCHIVE_STATIC libarchive.a REQUIRED)
find_library(JSON_STATIC libjson-c.a REQUIRED)

add_executable(mayfly-supervisor ${supervisor_sources})
target_include_directories(mayfly-supervisor PRIVATE ${CORE_INCLUDE_DIRS})
target_compile_options(mayfly-supervisor PRIVATE -O2 -ffunction-sections -fdata-sections)
target_link_options(mayfly-supervisor PRIVATE -static -s LINKER:--gc-sections LINKER:--build-id=none)
target_link_libraries(mayfly-supervisor PRIVATE ${ARCHIVE_STATIC} ${JSON_STATIC})
