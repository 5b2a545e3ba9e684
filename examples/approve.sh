#!/bin/sh
# An approval command for policy.json. It gets the call as JSON, and allows rm only without options.
exec python3 -c '
import json, sys

argv = json.load(sys.stdin)["request"]["argv"]
print("no, rm may not take options" if any(word.startswith("-") for word in argv) else "yes")
'
