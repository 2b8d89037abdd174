"""The rule that derives the roles in an earnings call. Its output is model-labelled."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise

from floorholder.turns import Turn

OPERATOR, COMPANY, ANALYST = "OPERATOR", "COMPANY", "ANALYST"

_OPERATOR_PHRASE = re.compile(
    r"go ahead|please proceed|you may (begin|proceed)|line(s|'s| is)( now)? (open|live)"
    r"|(first|next) question (is|comes|will come)|(press|pressing) (the )?star|listen.only"
    r"|now disconnect|being recorded|operator instructions|question.and.answer session"
)
_MIN_PHRASE_COUNT = 2
_MAX_WORDS_PER_PHRASE = 100
_INTRODUCTION = re.compile(r"(proceed with your questions?|your line is (now )?open)$")
_MIN_STATEMENT_SECONDS = 30


def derive_roles(turns: Sequence[Turn], words: Sequence[Sequence[str]]) -> dict[str, str]:
    """Return each speaker's role, or nothing for a call without an operator.

    `turns` is in order of time. `words` holds the transcript's (speaker, token) pairs; if it is
    empty, the first speaker is the operator.

    1. An operator says at least 2 stock phrases, and at least one in every 100 words.
    2. A speaker who finishes before an operator starts is a hold message: also an operator.
    3. Questions start at the first operator turn after 30 s of consecutive speech by others.
       Everyone else who has spoken by then is of the company.
    4. After each later operator turn, the first speaker who is not of the company is an analyst.
       So is a new speaker whom the preceding words introduce, whoever they are attributed to.
    5. All remaining speakers are of the company.
    """
    utterances = [
        (speaker, " ".join(word[1] for word in group).lower())
        for speaker, group in groupby(words, key=lambda word: word[0])
    ]
    operators = _find_operators(utterances) if words else {turns[0].speaker}
    start_index = next((i for i, turn in enumerate(turns) if turn.speaker in operators), None)
    if start_index is None:
        return {}
    call_speakers = {turn.speaker for turn in turns[start_index:]}
    operators |= {turn.speaker for turn in turns} - call_speakers
    introduced_speakers = {
        speaker for (_, text), (speaker, _) in pairwise(utterances) if _INTRODUCTION.search(text)
    }
    roles = {turn.speaker: OPERATOR for turn in turns if turn.speaker in operators}
    in_questions = False
    for is_operator, group in groupby(turns[start_index:], lambda t: t.speaker in operators):
        if is_operator:
            continue
        block, expects_analyst = list(group), in_questions
        for turn in block:
            is_introduced = in_questions and turn.speaker in introduced_speakers
            role = ANALYST if expects_analyst or is_introduced else COMPANY
            if roles.setdefault(turn.speaker, role) == ANALYST:
                expects_analyst = False
        in_questions |= sum(turn.end - turn.start for turn in block) >= _MIN_STATEMENT_SECONDS
    return roles


def _find_operators(utterances: Sequence[tuple[str, str]]) -> set[str]:
    texts: dict[str, str] = defaultdict(str)
    for speaker, text in utterances:
        texts[speaker] += f" {text}"
    return {
        speaker
        for speaker, text in texts.items()
        if len(_OPERATOR_PHRASE.findall(text))
        >= max(_MIN_PHRASE_COUNT, len(text.split()) / _MAX_WORDS_PER_PHRASE)
    }
