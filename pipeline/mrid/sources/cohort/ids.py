"""Ids that differ only in how they were typed or saved, and so may well name one patient."""

import re
import unicodedata
from decimal import Decimal

import pandas as pd

# Cyrillic and Greek capitals that look like Latin ones, and the minus sign.
LOOKALIKES = str.maketrans(
    "\u0410\u0412\u0415\u041a\u041c\u041d\u041e\u0420\u0421\u0422\u0425"
    "\u0391\u0392\u0395\u0396\u0397\u0399\u039a\u039c\u039d\u039f\u03a1\u03a4\u03a5\u03a7\u2212",
    "ABEKMHOPCTXABEZHIKMNOPTYX-",
)
ACCENTS = "[\u0300-\u036f]"
UNSEEN = ("Zs", "Zl", "Zp", "Cc", "Cf")
WHOLE_NUMBER = re.compile(r"(\d+|\d{1,3}(?:[,'.]\d{3})+?)(?:[.,]0{1,2})?")
# With a point or a sign, so that it is not an id in hexadecimal.
EXPONENT = re.compile(r"\d(?:\.\d+E\+?|E\+)\d\d?")
# Between two digits a mark tells `1-23` from `12-3`, and anywhere else it tells nothing.
BETWEEN_DIGITS = re.compile(r"(?<=\d)(?!\.\d)[\W_]+(?=\d)")
OTHER_MARKS = re.compile(r"(?<!\d)(?!^-\d)[\W_]|[\W_](?!\d)")


def plain_id(written: str) -> str:
    """The same for `P-001` and `p 001`, and for `1001` and `1001.0`. Leading zeros count: `007` is not `7`."""
    text = unicodedata.normalize("NFKD", written).upper()
    if not (text.isascii() and text.isalnum()):
        text = re.sub(r"\d", lambda digit: str(int(digit[0])), re.sub(ACCENTS, "", text))
        kinds = ((letter, unicodedata.category(letter)) for letter in text.translate(LOOKALIKES))
        text = "".join("-" if kind == "Pd" else letter for letter, kind in kinds if kind not in UNSEEN).strip("'\"")
    if EXPONENT.fullmatch(text):
        return f"{Decimal(text):f}"
    if number := WHOLE_NUMBER.fullmatch(text):
        return re.sub(r"\D", "", number[1])
    return OTHER_MARKS.sub("", BETWEEN_DIGITS.sub("-", text))


def has_other_spelling(ids: pd.Series, within: pd.Series | None = None) -> pd.Series:
    """Marks the first row of each spelling, so that a message's few row numbers show both."""
    forms = {one: plain_id(one) for one in ids.unique()}
    known = set(forms.values())
    # `123-45-678` beside `12345678`
    bare = {one: form[:1] + form[1:].replace("-", "") for one, form in forms.items()}
    plain = ids.map({one: bare[one] if bare[one] in known else form for one, form in forms.items()})
    return (ids.groupby([plain] if within is None else [plain, within]).transform("nunique") > 1) & ~ids.duplicated()
