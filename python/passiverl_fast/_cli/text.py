"""Small pieces of text for the screen."""

from __future__ import annotations

import re

# Control characters, and those that reverse the direction of the text after them.
UNSAFE = "[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def harmless(text: str) -> str:
    """Spells out whatever a terminal would act on."""
    return re.sub(UNSAFE, lambda found: ascii(found[0])[1:-1], text)
