# Writes OUTPUT: a table of FILES (under ROOT) and SUPERVISOR, hashed now so that no run has to.
set(index 0)
foreach(name IN LISTS FILES ITEMS supervisor)
  set(path ${ROOT}/${name})
  if(name STREQUAL "supervisor")
    set(path ${SUPERVISOR})
  endif()
  file(SIZE ${path} size)
  file(SHA256 ${path} hash)
  set(symbol mf_asset_${index})
  string(APPEND data "extern const char ${symbol}[];\n__asm__(\".pushsection .rodata\\n${symbol}: "
    ".incbin \\\"${path}\\\"\\n.byte 0\\n.popsection\");\n")
  string(APPEND rows "    {\"${name}\", ${symbol}, ${size}, \"${hash}\"},\n")
  math(EXPR index "${index} + 1")
endforeach()
file(WRITE ${OUTPUT} "#include \"base/assets.h\"\n#pragma GCC visibility push(hidden)\n${data}"
  "const mf_asset mf_assets[] = {\n${rows}    {0},\n};\n")
