"""Which results a message points at: "the second one", "video 3", "both"."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files

import regex

from reelseek.text import plain

_WORDS = tomllib.loads(files(__package__).joinpath("references.toml").read_text(encoding="utf-8"))
# Chinese has no spaces, and Korean adds its particles to the word.
_SPACED = r"[\p{Latin}\p{Cyrillic}\p{Arabic}]"


def _word(pattern: str) -> str:
    return rf"(?:(?<!{_SPACED})|(?!{_SPACED}))(?:{pattern})(?:(?!{_SPACED})|(?<!{_SPACED}))"


_NOUN, _PART = _word(_WORDS["nouns"]), _word(_WORDS["parts"])
_PLACES = {**dict(enumerate(_WORDS["ordinals"], 1)), -1: _WORDS["last"]}
_ORDINAL = _word("|".join(_PLACES.values()))
_JOIN = rf"(?:(?: ?{_word(_WORDS['joiners'])})+ ?| (?=و))"  # Arabic's "and" is part of the next word
_NUMBER = r"(?P<digits>\d\d?)(?![\d:.,]?\d)"
_MENTION = regex.compile(
    rf"(?P<sure>{_NOUN} ?)?(?P<ordinal>{_ORDINAL})(?:{_JOIN}(?P<ordinal>{_ORDINAL}))*"
    rf"(?: ?(?P<count>{_word(_WORDS['two'] + '|' + _WORDS['three'])}))?(?P<sure> ?{_NOUN})?"
    rf"|(?P<sure>{_word(_WORDS['before_number'])} ?){_NUMBER}(?:{_JOIN}#?{_NUMBER})*"
    rf"|(?<!\d){_NUMBER}(?P<sure>{_WORDS['after_number']})"
)
_BESIDE_PART = regex.compile(rf"(?<={_PART} ?)"), regex.compile(rf" ?{_PART}")
_HAS = {name: regex.compile(_word(_WORDS[name])) for name in ("two", "three", "several", "compares", "pronouns")}


@dataclass(frozen=True)
class Mentions:
    numbers: list[int]
    """Counted from 1; -1 is the last."""
    sure: bool
    """Whether they are called videos or results, and so are not "the first moon landing"."""
    several: int
    """How many are meant, when that is more than one."""
    compares: bool
    points: bool
    """Whether anything points back, even a pronoun."""
    rest: str
    """The message without the words that name results, to search for."""


def mentions(message: str) -> Mentions:
    text = plain(message)
    found = [match for match in _MENTION.finditer(text) if match["sure"] or not _is_of_a_part(match)]
    sure = [match for match in found if match["sure"]]
    numbers = [number for match in sure or found for number in _numbers(match)]
    has = {name: bool(pattern.search(text)) for name, pattern in _HAS.items()}
    several = 2 if has["two"] else 3 if has["three"] else 99 if has["several"] or has["compares"] else 0
    rest = " ".join(_MENTION.sub(" ", text).split()) if sure else message
    points = bool(numbers or several or has["pronouns"])
    return Mentions(list(dict.fromkeys(numbers)), bool(sure), several, has["compares"], points, rest)


def _is_of_a_part(match: regex.Match[str]) -> bool:
    before, after = _BESIDE_PART
    return bool(before.match(match.string, match.start()) or after.match(match.string, match.end()))


def _numbers(match: regex.Match[str]) -> list[int]:
    said = match.captures("ordinal")
    places = [place for word in said for place, pattern in _PLACES.items() if regex.fullmatch(pattern, word)]
    if places == [1] and match["count"]:  # "the first two"
        return [1, 2] if _HAS["two"].match(match["count"]) else [1, 2, 3]
    return places + [int(digits) for digits in match.captures("digits") if int(digits)]
