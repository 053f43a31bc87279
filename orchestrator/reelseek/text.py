"""Text as it is compared: case folding, keyword terms and language codes."""

import re
import unicodedata

import regex

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_RUNS = regex.compile(rf"({_UNSPACED}+)|([[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}]+)", regex.V1)
_HAN = regex.compile(r"\p{Han}")
# Accents, and the vowel marks that Hebrew and Arabic usually leave out.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u0655\u0670]")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_LONGEST_TERM = 64


def tidy(text: str) -> str:
    """One line, with single spaces, that any database can store."""
    return " ".join(_UNSTORABLE.sub(" ", unicodedata.normalize("NFC", text)).split())


def fold(text: str) -> str:
    """The same string for every way of capitalising `text`."""
    # By way of capitals, so that ß meets SS and ı meets I, and yet a Greek word keeps its final sigma.
    return tidy(unicodedata.normalize("NFKC", text).lower().upper().lower().replace("i\u0307", "i"))


def terms(text: str, *, query: bool = False) -> list[str]:
    """Keyword terms. Scripts whose words are not parted by spaces, or carry particles, give pairs of characters."""
    plain = unicodedata.normalize("NFC", _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", fold(text))))
    found = []
    for run, word in _RUNS.findall(plain):
        if word or len(run) == 1:
            found.append((word or run)[:_LONGEST_TERM])
            continue
        found += [run[at : at + 2] for at in range(len(run) - 1)]
        if not query:  # so that a query of one character finds its word
            found += _HAN.findall(run) or [run[0]]
    return found


def has_meaning(text: str) -> bool:
    """False for labels such as IMG_2041, whose vectors would lie near every short query."""
    wordy = (run * 2 + word for run, word in _RUNS.findall(text) if not any(map(str.isdigit, word)))
    return sum(map(len, wordy)) >= 4


def language_code(tag: str | None) -> str | None:
    """`en` for en, eng, en-GB and the like; None for what names no language."""
    if not tag:
        return None
    import langcodes  # slow to import, and most commands never need it

    return langcodes.get(tag).language if langcodes.tag_is_valid(tag) else None
