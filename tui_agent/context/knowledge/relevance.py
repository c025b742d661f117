"""Whether a remembered fact bears on a message, judged by the words that they share."""

import re

MARK = "\x01"
MOST_WORDS = 40
FILLER = frozenset(
    """a about after again all also an and any are as at be been before but by can could did do does for from get go
    got had has have here how i if in into is it its just let like look make me more my need new now of on once one
    or our out please run s should so some t take tell than thanks that the their them then there these they this
    those to too up us use used user uses using want was way we were what when where which while who why will
    with would you your""".split()  # noqa: SIM905
)
NEGATIONS = frozenset(("no", "not", "never", "don"))
SHORT_MESSAGE = 2


def words_of(text: str) -> list[str]:
    found = dict.fromkeys(re.findall(r"[^\W_]+", text[:4000].lower()))
    return [word for word in found if word not in FILLER and word not in NEGATIONS | {"always"}][:MOST_WORDS]


def score(words: list[str], marked_fact: str) -> int:
    """Zero if it does not bear on the message. The longer the message, the more words must be shared."""
    shared = len({word[:4] for word in re.findall(MARK + r"([^\W_]+)", marked_fact.lower())})
    needed = 1 if len(words) <= SHORT_MESSAGE else 2 if len(words) < MOST_WORDS // 2 else 3
    return shared if shared >= needed else 0


def is_about_the_same(one: str, other: str) -> bool:
    """One may add a little to the other, or change a number. Facts that each have a word of their own both stand."""
    first, second = ({word.removesuffix("s") for word in words_of(text) if not word.isdigit()} for text in (one, other))
    return (first <= second or second <= first) and len(first & second) >= 0.7 * len(first | second) > 0


def says_the_same(one: str, other: str) -> bool:
    first, second = (
        {w for w in re.findall(r"\w+", text.lower()) if w.isdigit() or w in NEGATIONS} for text in (one, other)
    )
    return first == second and is_about_the_same(one, other)
