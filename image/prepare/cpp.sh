#!/bin/sh
# g++ takes, from a .gch directory, the first header that was compiled with matching flags.
echo "I: precompiling bits/stdc++.h"
header=$(echo /usr/include/*/c++/*/bits/stdc++.h)
mkdir "$header.gch"
g++ -std=gnu++20 -O2 -x c++-header -o "$header.gch/run" "$header"
g++ -std=c++17 -x c++-header -o "$header.gch/eval" "$header"
