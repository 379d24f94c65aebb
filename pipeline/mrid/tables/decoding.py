"""A table's bytes as text. No character is ever replaced: two ids that differ only there would become one."""

import math
import re

from charset_normalizer import from_bytes

from mrid.console import say
from mrid.errors import MridError
from mrid.files import Readable

WINDOWS = "cp1252"
# Left to choose among every encoding, the library takes short Western tables for Baltic or Turkish ones.
NARROW = ["utf_8", WINDOWS]
WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
# Nearly any bytes are valid Windows-1252, but no Western word has these.
NOT_WESTERN = re.compile(
    rb"""(?=[\x81-\xff])(?:
        ([\xa1-\xff])(?!\1)[\xa1-\xff]{3}                                      # Cyrillic, Greek, Chinese or Korean
      | (?![\x85\x91-\x97].[\x85\x91-\x97])(?:[\x81-\x9f][\x40-\xfc]){2}       # Japanese, but not quotation marks
      | [\xc2\xc3][\x81-\x9f\xa1-\xbf] | \xe2\x80[\x90-\xa6] | \xef\xbb\xbf    # UTF-8, in a file joined from two
    )""",
    re.VERBOSE,
)
SAVE_AS_UTF8 = 'Save it as "CSV UTF-8" or as .xlsx.'


def decode(path: Readable, content: bytes) -> str:
    is_wide = b"\0" in content
    # The library judges text as prose, which a table is not. So no reading is too messy, and valid UTF-8 always wins.
    matches = from_bytes(
        content, cp_isolation=WIDE if is_wide else NARROW, threshold=math.inf, preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: match.encoding == WINDOWS, default=None)
    text = str(match or "")
    if is_wide and ("\0" in text or not re.search("[\r\n]", text)):
        raise MridError(f"{path} is not a text table, or is damaged. {SAVE_AS_UTF8}")
    if match is None or match.encoding == WINDOWS:
        if (foreign := NOT_WESTERN.search(content)) or match is None:
            line = content.count(b"\n", 0, foreign.start()) + 1 if foreign else None
            place = f"{path}, line {line}" if line else path
            raise MridError(f"{place}: the encoding is not UTF-8, UTF-16 or Windows-1252, or is mixed. {SAVE_AS_UTF8}")
        say(f"{path} is not UTF-8, so it is read as Windows-1252. If it is in another encoding: {SAVE_AS_UTF8}")
    return text.replace("\ufeff", "").removesuffix("\x1a")
