"""Cutting a sentence down to the part that holds for the film that is now current."""

from contextlib import suppress

from mrid.reversal.changes import CAME, DEVICES, find_changes, guesses
from mrid.reversal.rules.inverter import by_change_word, still_unchanged
from mrid.reversal.rules.names import NAMES_A_SIDE, Unsure, as_sentence, name_of, on_side
from mrid.reversal.rules.roles import Role, roles_of
from mrid.text.reading.direction import DIRECTION
from mrid.text.reading.phrases import CHANGE_KINDS, PRONOUN, Mention, Phrase
from mrid.text.reading.statements import Reading
from mrid.text.reading.terms import OTHER


def unchanged_part(sentence: str, reading: Reading) -> list[str]:
    """A stable sentence whole, if all of it is read as stable, or else a sentence for each thing that is.

    The rest may be true of one film only, or tell of a change in words that the lexicon lacks.
    """
    stable = [change for change in find_changes(reading) if change.cue.value == "stable"]
    if any(change.mention and change.mention.term == PRONOUN for change in stable):
        return []
    roles, mentions = roles_of(reading), {change.mention for change in stable}
    cues = {change.cue.position for change in stable}
    is_whole = all(
        mentions.issuperset(phrase.mentions)
        and all(term.value in ("stable", "persisting") for term in phrase.terms if term.kind in CHANGE_KINDS)
        and not phrase.has("negation")
        and not any(roles[at] == Role.PARTICIPLE for at in phrase.positions)
        and (cues.intersection(phrase.positions) or not any(roles[at] == Role.UNLISTED for at in phrase.positions))
        for phrase in reading.phrases
    )
    if is_whole and not any(token.term.kind == "aside" for token in reading.tokens):
        return [sentence]
    return [as_sentence(part) for group in by_change_word(stable) if (part := still_unchanged(reading, group))]


def may_hide_a_change(reading: Reading) -> bool:
    """Whether a finding that is not called stable has a verb that the lexicon lacks: "and the edema has ebbed"."""
    roles, stable = roles_of(reading), {change.mention for change in find_changes(reading)}
    return any(
        any(roles[at] == Role.PARTICIPLE for at in phrase.positions)
        for phrase, mention in reading.mentions()
        if mention not in stable
        and not mention.denied
        and mention.term.kind == "finding"
        and mention.term.value != DEVICES
    )


def on_its_own_film(reading: Reading, phrase: Phrase, mention: Mention, side: str | None, is_sure: bool) -> str:
    """A finding with no word of time: "Large left effusion." for "Large left effusion is unchanged."."""
    # In "the large effusion has decreased", the size may be the earlier film's.
    has_moved = any(DIRECTION[cue.value] != "stable" and cue.value not in CAME for cue in mention.cues)
    plain = reading.words_of(phrase, mention) if mention.term.value == OTHER else mention.term.value.replace("_", " ")
    name = f"{plain} {on_side(side) if side else ''}"
    if mention.term.kind != "organ" and side == mention.side and not any(cue.side for cue in mention.cues):
        drop = [Role.PARTICIPLE, Role.SIZE] if has_moved else [Role.PARTICIPLE]
        with suppress(Unsure):  # The plain name says less, and is as true.
            quoted = str(name_of(reading, phrase, mention, drop))
            name = quoted if not side or NAMES_A_SIDE.search(quoted) else f"{quoted} {on_side(side)}"
    return as_sentence(name if is_sure else f"possible {name}")


def without_explanation(sentence: str, reading: Reading) -> str:
    """`sentence` less any closing guess at a cause, such as ", likely reflecting atelectasis"."""
    last = max((change.cue.position for change in find_changes(reading)), default=0)
    start = next((at for at, is_guess in enumerate(guesses(reading)) if is_guess), None)
    if start is None or reading.phrases[start].positions[0] <= last:
        return sentence
    lead_in = Role.OTHER + Role.AND + Role.HEDGE + Role.VERB + Role.FILLER
    end = len(roles_of(reading)[: reading.phrases[start].positions[0]].rstrip(lead_in))
    return as_sentence(reading.text[: reading.tokens[max(end, last + 1) - 1].end])
