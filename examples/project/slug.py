"""Turns a title into a part of a URL."""

import re


def slug(title: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))
