#!/bin/sh
# matplotlib looks for its list of fonts only in a writable directory, which starts empty in each job.
echo "I: listing matplotlib's fonts"
manager=/usr/lib/python3/dist-packages/matplotlib/font_manager.py
mkdir /opt/mayfly/fonts
sed -i 's|mpl.get_cachedir(), f"fontlist|"/opt/mayfly/fonts", f"fontlist|' "$manager"
python3 -m compileall -q -f "$manager"
python3 -c 'import matplotlib.font_manager'
chmod a+r /opt/mayfly/fonts/fontlist-*.json
