# cjose is built on jansson, which shares function names with json-c. Symbol versions keep the two
# apart, so both must stay shared libraries, and mayfly itself must not link jansson.
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.71)
find_library(CJOSE_LIBRARY cjose REQUIRED)
find_path(CJOSE_INCLUDE_DIR cjose/cjose.h REQUIRED)
target_include_directories(mayfly_front SYSTEM PUBLIC ${CJOSE_INCLUDE_DIR})
target_link_libraries(mayfly_front PUBLIC PkgConfig::MICROHTTPD ${CJOSE_LIBRARY})
