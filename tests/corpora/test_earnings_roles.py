from floorholder.turns import Turn
from libs.corpora.earnings_roles import derive_roles

SCRIPT = [
    ("hold", 40, "Thank you for holding"),
    ("host", 40, "This call is being recorded Please go ahead"),
    ("relations", 5, "Can you hear us"),
    ("host", 2, "Yes"),
    ("chief", 300, "We will go ahead with it and go ahead quickly " + "revenue " * 300),
    ("host", 5, "Our first question comes from Ann"),
    ("relations", 1, "Morning Ann"),
    ("ann", 20, "What about margins"),
    ("finance", 60, "They rose"),
    ("host", 5, "We return to Ann"),
    ("ann", 20, "And costs"),
    ("engineer", 60, "They fell"),
    ("relations", 5, "Bob please proceed with your question"),
    ("bob", 20, "And debt"),
]


def build_call(script: list[tuple[str, int, str]]) -> tuple[list[Turn], list[tuple[str, str]]]:
    turns, start = [], 0
    for speaker, seconds, _ in script:
        turns.append(Turn(start, start + seconds, speaker))
        start += seconds
    return turns, [(speaker, word) for speaker, _, text in script for word in text.split()]


def test_roles_follow_words_and_order() -> None:
    assert derive_roles(*build_call(SCRIPT)) == {
        **dict.fromkeys(["hold", "host"], "OPERATOR"),
        **dict.fromkeys(["relations", "chief", "finance", "engineer"], "COMPANY"),
        **dict.fromkeys(["ann", "bob"], "ANALYST"),
    }


def test_first_speaker_is_the_operator_without_a_transcript() -> None:
    roles = derive_roles(build_call(SCRIPT[1:])[0], [])
    assert (roles["host"], roles["chief"], roles["ann"]) == ("OPERATOR", "COMPANY", "ANALYST")


def test_call_without_an_operator_has_no_roles() -> None:
    assert derive_roles(*build_call([line for line in SCRIPT if line[0] != "host"])) == {}
