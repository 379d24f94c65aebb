"""The text cleaning that the published scores of wording use."""

import re

LIST_MARKS = [f"{before} {number}. " for before in (".", "") for number in "2345"]
PUNCTUATION = str.maketrans("", "", "\"/\\'!%&()*+,.:;<=>?@[]^_{}")


def clean(report: str) -> str:
    """Clean as R2Gen does, quirks included ("3.5 cm" becomes "35 cm"), so that scores compare with published ones.

    The result is one line with single spaces and without METEOR's field separator.
    """
    text = re.sub(r"\.+", ".", re.sub(r"\s+", " ", report)).replace("1. ", "")
    for mark in LIST_MARKS:
        text = text.replace(mark, ". ")
    sentences = [sentence.translate(PUNCTUATION) for sentence in text.strip().lower().split(". ")]
    return " ".join((" . ".join(sentences) + " .").replace("|||", "").split())
