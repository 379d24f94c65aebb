"""A report as the decoder drafted it, and what has been done to it since."""

from dataclasses import dataclass, field

from mrid.text.sentences import split_sentences


@dataclass
class Report:
    draft: str
    truncated: bool  # the draft stopped at the token limit
    sentences: list[str] | None = None  # once edited
    edits: list[str] = field(default_factory=list)  # "dropped", "redrafted" or "plain", for each sentence

    @property
    def text(self) -> str:
        return self.draft if self.sentences is None else " ".join(self.sentences)

    def whole_sentences(self) -> list[str]:
        """The draft's, without one that stops short."""
        return [one for one in split_sentences(self.draft) if one[-1] in ".!?" or not self.truncated]


def drop_repeats(report: Report) -> None:
    sentences = split_sentences(report.text)
    first = {sentence.lower().rstrip(" .!?"): sentence for sentence in reversed(sentences)}
    kept = [one for one in dict.fromkeys(sentences) if one in first.values()]
    report.edits += ["dropped"] * (len(sentences) - len(kept))
    report.sentences = kept
