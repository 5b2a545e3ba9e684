#!/bin/sh
echo "I: precompiling C++ headers"

# g++ takes, from a .gch directory, the first header that was compiled with matching flags.
for header in /usr/include/*/c++/*/bits/stdc++.h /usr/include/c++/*/iostream; do
    mkdir "$header.gch"
    g++ -std=gnu++20 -O2 -x c++-header -o "$header.gch/run" "$header"
    g++ -std=c++17 -x c++-header -o "$header.gch/eval" "$header"
done

# The image links libcrypto, and not the command, which must also work in an image without it.
library=$(g++ -print-file-name=libstdc++.so)
rm "$library"
echo 'INPUT(libstdc++.so.6 AS_NEEDED(-lcrypto))' >"$library"
