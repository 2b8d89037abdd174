"""`--vocabulary`: the names and terms that Whisper is prompted with."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path

from floorholder.datatypes.words import cut_words
from floorholder.formats.text import is_comment, read_lines

MIN_SIMILARITY = 0.8
"""2 M / N, for M matching letters among the N letters of a term and of an n-gram of the text."""
MIN_TERM_LETTERS = 5
"""A shorter term resembles too many common words to be selected by similarity."""
MAX_SELECTED_TERMS = 20
MAX_ACRONYM_LETTERS = 3


def read_vocabulary(path: Path) -> tuple[str, ...]:
    """One term on each line, without duplicates and comments.

    Whisper copies the case of its prompt, so a list that is all in capitals is put in title case,
    apart from words that are short enough to be acronyms.
    """
    terms = [line.split() for _, line in read_lines(path) if not is_comment(line)]
    if any(len(term) > 1 for term in terms) and "".join(map("".join, terms)).isupper():
        terms = [
            [word.capitalize() if len(word) > MAX_ACRONYM_LETTERS else word for word in term]
            for term in terms
        ]
    return tuple(dict.fromkeys(map(" ".join, terms)))


def format_prompt(terms: Sequence[str]) -> str:
    """A punctuated sentence, since Whisper copies the style of its prompt."""
    return ", ".join(terms).removesuffix(".") + "." if terms else ""


def find_similar_terms(text: str, terms: Sequence[str]) -> tuple[str, ...]:
    """The terms that `text` seems to misspell, most similar first.

    Whisper capitalizes a name even where it misspells it, so a capitalized term is not compared
    with lower-case words: prompted with "Willow", it would write that for "we'll".
    """
    words, term_words = _split_words(text), {term: _split_words(term) for term in terms}
    max_order = max(map(len, term_words.values())) + 1
    ngrams = [
        {"".join(words[start : start + order]) for start in range(len(words) - order + 1)}
        for order in range(1, max_order + 1)
    ]
    similarities = {}
    for term, parts in term_words.items():
        if len(spelling := "".join(parts).lower()) < MIN_TERM_LETTERS and spelling.isascii():
            continue
        matcher, best = SequenceMatcher(None, "", spelling, autojunk=False), 0.0
        for ngram in set().union(*ngrams[max(len(parts) - 2, 0) : len(parts) + 1]):
            if term.islower() or not ngram.islower():
                matcher.set_seq1(ngram.lower())
                if matcher.real_quick_ratio() > MIN_SIMILARITY < matcher.quick_ratio():
                    best = max(best, matcher.ratio())
        if MIN_SIMILARITY < best < 1:
            similarities[term] = best
    return tuple(sorted(similarities, key=lambda term: -similarities[term])[:MAX_SELECTED_TERMS])


def _split_words(text: str) -> list[str]:
    """Without punctuation."""
    words = ("".join(filter(str.isalnum, word.text)) for word in cut_words(text, 0, 0))
    return list(filter(None, words))
