"""Reads readings.csv and writes summary.json.

mayfly run examples/summarize.py -f examples/readings.csv --out results
"""

import csv
import json
import os
import socket
import statistics
from collections import defaultdict
from pathlib import Path

readings: dict[str, list[float]] = defaultdict(list)
with Path("readings.csv").open(newline="") as table:
    for row in csv.DictReader(table):
        readings[row["sensor"]].append(float(row["celsius"]))

means = {sensor: round(statistics.mean(values), 2) for sensor, values in readings.items()}
Path("summary.json").write_text(json.dumps(means, indent=2) + "\n")

print(f"Summarized {sum(map(len, readings.values()))} readings from {len(means)} sensors")
print(f"as user {os.getuid()} in {Path.cwd()},", end=" ")
print("with these network interfaces:", *(name for _, name in socket.if_nameindex()))
