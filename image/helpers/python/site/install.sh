#!/bin/sh
# Runs while the top layer is built.
set -eu
cd /opt/mayfly/python
site=$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
mkdir -p "$site"
mv site/mayfly.pth site/mayfly_plot.py "$site"
rm -r site
python3 -m compileall -q --invalidation-mode unchecked-hash . "$site/mayfly_plot.py"
