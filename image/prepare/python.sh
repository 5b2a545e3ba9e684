#!/bin/sh
# For Debian's Python under /usr and for the official image's under /usr/local.
stdlib=$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')

# Kept in the base for --pip alone: the layer that jobs run in deletes it.
for wheel in "$stdlib"/ensurepip/_bundled/pip-*.whl /usr/share/python-wheels/pip-*.whl; do
    [ ! -e "$wheel" ] || cp "$wheel" /opt/mayfly/pip.whl
done
rm -rf "$stdlib/ensurepip" "$stdlib"/site-packages/pip "$stdlib"/site-packages/pip-* \
    /usr/share/python-wheels /usr/local/bin/pip*

# Each of these would be imported at every start.
rm -f "$stdlib/sitecustomize.py" "$stdlib"/site-packages/distutils-precedence.pth \
    /usr/lib/python3/dist-packages/distutils-precedence.pth

command -v python >/dev/null || ln -s "$(command -v python3)" /usr/local/bin/python

echo "I: compiling Python's library"
python3 -m compileall -q -j 0 -x '/(tests?|lib2to3|idlelib)/' "$stdlib"
