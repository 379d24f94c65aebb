"""A report's text without the markup that an export wrapped it in: HL7's escapes, HTML and Markdown."""

import re
import unicodedata
from html.parser import HTMLParser

from mrid.errors import MridError
from mrid.text.headers import section_name
from mrid.text.layout import LOOK_BACK, Edge, ending

PARAGRAPH_TAGS = frozenset("p h1 h2 h3 h4 h5 h6 ul ol dl table hr pre blockquote section".split())  # noqa: SIM905
LINE_TAGS = frozenset("div tr dt dd".split())  # noqa: SIM905
UNSEEN_TAGS = frozenset("head style script del s strike".split())  # noqa: SIM905
OTHER_TAGS = frozenset("br li td th b i u em strong span font a html body meta img tbody".split())  # noqa: SIM905
MOST_ESCAPINGS = 3  # "&amp;nbsp;" went through two exports

# Excel's and JSON's ways to write a line break, then Unicode's.
_LINE_BREAK = re.compile(r"(?:_x000[Dd]_|\r)+(?:\n|_x000[Aa]_)?|_x000[Aa]_|(?:\\r)?\\n|[\v\f\x1c-\x1e\x85\u2028\u2029]")
_INVISIBLE = re.compile("[\xad\u200b-\u200f\u2060\ufeff]")
_ENTITY = re.compile(r"&(?:#?\w{1,10};|nbsp)")
_TAG = re.compile(
    r"<(?:/?(?P<name>[a-z][\w:]*)(?:\s+[\w:-]+\s*=\s*(?:\"[^\"<]*\"|'[^'<]*'|[^\s\"'<>]+))*\s*/?|[!?][a-z-][^<>]*)>",
    re.IGNORECASE,
)
_CLOSING_TAG = re.compile(r"</([a-z][\w:]*)\s*>")
_RULE = re.compile(r"^[ \t|:+]*(?:[-=*~] ?){3}[-=*~ \t|:+]*$|^[ \t]*_{5,}[ \t]*$|^```\w*$", re.MULTILINE)
_HEADING = re.compile(r"^[ \t]*#{1,6}[ \t]+(.*)", re.MULTILINE)
# A run of three underscores stands for a name that was taken out.
_EMPHASIS = re.compile(r"\*{2,}|`+|(?<![\w*])(\*|_{1,2})(?=[^\W_])([^*_]+)(?<=\S)\1(?![\w*])")
_TABLE_ROW = re.compile(r"^[ \t]*\|(.*)\|[ \t]*$", re.MULTILINE)

# HL7's escapes, from chapter 2 of its standard.
_DELIMITERS = {"F": "|", "S": "^", "T": "&", "R": "~", "E": "\\"}
# The other commands only indent or fill.
_COMMANDS = {"br": "\n", "ce": "\n", "sp": "\n\n", "sk": " "}
_ESCAPE = re.compile(
    r"(?P<mark>\\E\\|\\{1,2})"  # An export may have escaped the escape character.
    r"(?:\.(?P<command>(?i:br|ce|sp|sk|in|ti|fi|nf)) ?[+-]?\d{0,3}|[Xx](?P<bytes>(?:[0-9A-Fa-f]{2})+)"
    r"|(?P<delimiter>[FSTRE])|[HN]|[CM][0-9A-Fa-f]{4,6}|Z[0-9A-Z]+)(?P=mark)"
)
# A field's repetitions and components are its lines.
_SEPARATOR = re.compile(r"~(?P<number> ?(?!\d\d?[.)](?:\s|[^\W\d]))(?=\.?\d))?|(?<=\S)\^(?=[^\W\d]|\\)")


def without_markup(report: str) -> str:
    """What a reader would see, with each line break as a newline. "<5 mm" is no tag, and "rt&lt" no entity."""
    if report.lstrip().startswith("{\\rtf"):
        raise MridError("A report is in Rich Text Format. Export the reports as plain text or HTML.")
    text = _LINE_BREAK.sub("\n", _without_hl7(report))
    for _ in range(MOST_ESCAPINGS):
        if "<" in text or "&" in text:
            text = _without_html(text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", _LINE_BREAK.sub("\n", text))).replace("\xa0", " ")
    text = _RULE.sub("", text)
    if "#" in text:
        text = _HEADING.sub(lambda heading: f"\n{heading[1].rstrip('# ')}\n", text)
    if "|" in text:
        text = _TABLE_ROW.sub(lambda row: "- " + ": ".join(filter(None, map(str.strip, row[1].split("|")))), text)
    return _EMPHASIS.sub(r"\2", text) if any(mark in text for mark in "*_`") else text


def _without_hl7(text: str) -> str:
    """Less the escapes and separators of HL7 version 2's types TX and FT. The tilde of "~5 mm" stays."""
    if "~" in text or "^" in text:
        text = _SEPARATOR.sub(lambda mark: mark[0] if _means_about(mark) else "\n", text)
    return _ESCAPE.sub(_unescaped, text) if "\\" in text else text


def _means_about(mark: re.Match[str]) -> bool:
    """Before a number, unless it touches the end of a statement, as in "No effusion~5 mm nodule"."""
    if mark["number"] is None:
        return False
    before = mark.string[max(mark.start() - LOOK_BACK, 0) : mark.start()]
    return before[-1:] != "." and (not before[-1:].isalpha() or ending(before) is Edge.BOUND)


def _unescaped(escape: re.Match[str]) -> str:
    if escape["command"]:
        return _COMMANDS.get(escape["command"].lower(), "")
    if escape["bytes"]:
        # Only the message's header named its character set. Some systems pad each character to two bytes.
        content = bytes.fromhex(escape["bytes"]).replace(b"\0", b"")
        return content.decode("utf-8", "ignore") or content.decode("latin-1")
    return _DELIMITERS.get(escape["delimiter"], "")


def _without_html(text: str) -> str:
    """The parser would swallow the rest of "left<right", so it is shown only what is surely markup."""
    known = PARAGRAPH_TAGS | LINE_TAGS | OTHER_TAGS | set(_CLOSING_TAG.findall(text.lower()))

    def escape(mark: re.Match[str]) -> str:
        if mark[0] == "&":
            return "&" if _ENTITY.match(text, mark.start()) else "&amp;"
        tag = _TAG.match(text, mark.start())
        if tag is None or tag[0].startswith("<!--") != tag[0].endswith("-->"):
            return "&lt;"
        return "<" if not tag["name"] or tag["name"].lower() in known else "&lt;"

    reader = _VisibleText()
    reader.feed(re.sub("[<&]", escape, text))
    reader.close()
    return "".join(reader.parts)


class _VisibleText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._unseen: str | None = None
        self._pending = ""  # what the tags since the last words put before the next ones

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in UNSEEN_TAGS:
            self._unseen = self._unseen or tag
        elif tag in ("li", "tr"):
            self._pending = "\n- "
        elif tag in ("td", "th"):
            self._pending = self._pending if self._pending.endswith("- ") else ": "
        elif tag == "br":
            self._pending += "\n"
        elif tag not in OTHER_TAGS and section_name(tag):  # XML, such as <impression>
            self.parts.append(f"\n\n{tag}: ")
        elif not self._pending.endswith(" "):
            self._break_for(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag == self._unseen:
            self._unseen = None
        self._break_for(tag)

    def handle_data(self, data: str) -> None:
        if self._unseen or (self._pending and data.isspace()):
            return
        if self._pending:
            before = self.parts.pop().rstrip() if self.parts else ""
            self.parts.append(before.removesuffix(":") if self._pending == ": " else before)
            data = self._pending + data.lstrip()
        self.parts.append(data)
        self._pending = ""

    def _break_for(self, tag: str) -> None:
        if tag in PARAGRAPH_TAGS:
            self._pending = "\n\n"
        elif tag in LINE_TAGS:
            self._pending = self._pending or "\n"
