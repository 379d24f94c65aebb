"""Ids, views and times, settled in the same way for every dataset."""

import re
import unicodedata
from decimal import Decimal

import numpy as np
import pandas as pd

from mrid.sources.source import FRONTAL_VIEWS, OTHER_VIEW, UNKNOWN_VIEW
from mrid.text.vocabulary import CHEST, Views

NO_VIEW = ("", "na", "n a", "nan", "none", "null", "unknown")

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
    """Ids that differ only in how they were typed or saved, and so may well name one patient.

    Marks the first row of each spelling, so that a message's few row numbers show both.
    """
    forms = {one: plain_id(one) for one in ids.unique()}
    known = set(forms.values())
    # `123-45-678` beside `12345678`
    bare = {one: form[:1] + form[1:].replace("-", "") for one, form in forms.items()}
    plain = ids.map({one: bare[one] if bare[one] in known else form for one, form in forms.items()})
    return (ids.groupby([plain] if within is None else [plain, within]).transform("nunique") > 1) & ~ids.duplicated()


def classify_views(views: pd.Series, known: Views = CHEST.views) -> pd.Series:
    """Map views as people write them ("AP Supine", "postero-anterior", "LL") to the names in `source.py`."""
    views = views.fillna("")
    return views.map({view: _classify(view, known) for view in views.unique()}).astype("str")


def _classify(view: str, known: Views) -> str:
    words = " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", view).lower()))
    if words in NO_VIEW:
        return UNKNOWN_VIEW
    kinds = [*((OTHER_VIEW, pattern) for pattern in known.refused), *zip(FRONTAL_VIEWS, known.used, strict=False)]
    return next((name for name, pattern in kinds if re.search(rf"\b(?:{pattern})\b", words)), OTHER_VIEW)


def in_given_order(images: pd.DataFrame, order: pd.Series) -> pd.DataFrame:
    """`images`, with a `time` that puts each patient's studies in that order and says nothing of their intervals."""
    of_study = order.groupby(images["study_id"]).transform("min")
    return images.assign(time=of_study.groupby(images["patient_id"]).rank(method="dense"), has_intervals=False)


def study_times(images: pd.DataFrame, day_only: pd.Series) -> pd.Series:
    """Each image's study's time: that of its earliest image.

    `day_only` marks images with a date but no time of day. Such a study may have come before or after the patient's
    others of that day, so they all become equally recent, and none is the prior of another.
    """
    study = images["study_id"]
    timed = images["time"].mask(day_only).groupby(study, sort=False).transform("min")
    if not day_only.any():
        return timed
    time = timed.fillna(images["time"].groupby(study, sort=False).transform("min"))
    day = np.floor(time)
    unordered = timed.isna().groupby([images["patient_id"], day], dropna=False).transform("any")
    return time.mask(unordered, day)
