"""Text as it is compared: case folding, keyword terms and language codes. And text as it is shown."""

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
_BRACKETS = str.maketrans("[]<>", "()‹›")
_LINK = re.compile(r"(?:[a-z]*://|www\.|mailto:|xmpp:)[!-~]*", re.I | re.A)
_MAIL_AT = re.compile(r"(?<=[!-~])@(?=[!-~]+\.[!-~])")


def tidy(text: str) -> str:
    """One line, with single spaces, that any database can store."""
    return " ".join(_UNSTORABLE.sub(" ", unicodedata.normalize("NFC", text)).split())


def fold(text: str) -> str:
    """The same string for every way of capitalising `text`."""
    # By way of capitals, so that ß meets SS and ı meets I, and yet a Greek word keeps its final sigma.
    return tidy(unicodedata.normalize("NFKC", text).lower().upper().lower().replace("i\u0307", "i"))


def plain(text: str) -> str:
    """Folded, and without the marks that writers may leave out."""
    return unicodedata.normalize("NFC", _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", fold(text))))


def terms(text: str, *, query: bool = False) -> list[str]:
    """Keyword terms. Scripts whose words are not parted by spaces, or carry particles, give pairs of characters."""
    found = []
    for run, word in _RUNS.findall(plain(text)):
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


def inert(text: str) -> str:
    """`text` with nothing that a page, showing it as HTML or Markdown, would make a link or an image of."""
    return _MAIL_AT.sub(" at ", _LINK.sub("(link)", text.translate(_BRACKETS)))


def shortened(text: str, most: int) -> str:
    """At most `most` characters, cut between words where there are any."""
    return text if len(text) <= most else f"{text[: most - 1].rsplit(' ', 1)[0]}…"


def clock(time_s: float) -> str:
    minutes, seconds = divmod(int(time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes:02}:{seconds:02}"
