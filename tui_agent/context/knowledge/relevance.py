"""Whether a remembered fact bears on a message, judged by the words that they share."""

import re
from collections import Counter
from functools import lru_cache

MOST_WORDS = 40
FILLER = frozenset(
    """a about after again all also an and any are as at be been before but by can could did do does for from get go
    got had has have here how i if in into is it its just let like look make me more my need new now of on once one
    or our out please run s should so some t take tell than thanks that the their them then there these they this
    those to too up us use used user uses using want was way we were what when where which while who why will
    with would you your""".split()  # noqa: SIM905
)
NEGATIONS = frozenset(("no", "not", "never", "don"))
LONG_MESSAGE = 20  # Keywords. Such a message needs twice the score.
NEAR_THE_BEST = 0.9
# Any request for code may hold these, so one of them alone says nothing.
EVERYDAY = """actually add allow another answer anything app apply argument array ask back bad because better
    binary block both bottom break bug button call carry case change check class clean cli close code
    combine come comment compare component compute config content convert copy count create current data
    date day debug default delete describe detail different directory disable display doesn done drop
    each edit empty enable end error every everything example explain extract fail fast field file
    filter find fine first five fix folder follow form four free full function give good group hand
    handle hard help helper high hold id image implement import include input insert instead interface
    isn issue item join js json keep key know large last late leave left length level library line link
    list little live load local logic long loop main many map mark master match maybe md mean merge
    message method minute mode module move much must name never next note nothing null number object off
    ok old only open option order other output over own page parameter parse part pass path pick place
    plan point position previous print problem process project property public push put py raise range
    raw read real really record reduce refactor reference reject remove rename replace report require
    response result return review right row rule same save screen script second section see select
    separate set setting share show side simple single size skip slow small something sort source space
    spell split src start state status step still stop string struct such summary support sure switch
    syntax system table ten test text thing three through time tool top try ts turn two type ui under
    update user value variable version very view whole window without word work wrap write wrong""".split()  # noqa: SIM905
SAME_AS = {"built": "build", "sent": "send", "kept": "keep", "written": "write", "docs": "doc", "documentation": "doc"}
ENDING = re.compile(r"(?<=\w{3})(ation|ment|ency|ent|ing|ion|ed|er|ly|e)?$")
SUBJECT = 3  # A fact's first keywords say what it is about.


def words_of(text: str) -> list[str]:
    """A name such as OrderMapper counts whole, and by its parts."""
    humps = " ".join(re.findall(r"(?<=[a-z])[A-Z][a-z]{2,}|[A-Z]?[a-z]{3,}(?=[A-Z])", text[:4000]))
    found = dict.fromkeys(re.findall(r"[^\W_]+", f"{text[:4000]} {humps}".lower()))
    return [word for word in found if word not in FILLER and word not in NEGATIONS | {"always"}][:MOST_WORDS]


def beginnings(words: list[str]) -> set[str]:
    """What any form of these words starts with."""
    stems = set(map(stem, words))
    return {one[:5] for one in stems} | {form for form, usual in SAME_AS.items() if stem(usual) in stems}


@lru_cache(maxsize=2048)
def stem(word: str) -> str:
    singular = re.sub(r"(?<=\w{2})ies$", "y", SAME_AS.get(word, word))
    singular = re.sub(r"(?<=\w{2}[^su])s$", "", singular)
    return re.sub(r"(\w)\1$|(?<=\w{4})at$|(?<=\w{2}[^aeo])[iy]$", r"\1", ENDING.sub("", singular, count=1))


def scores(words: list[str], facts: list[str]) -> list[float]:
    """Zero for a fact that does not bear on the message.

    One shared word is enough where it is the fact's subject, or is in the same form and in no other fact.
    """
    asked, everyday = set(map(stem, words)), set(map(stem, EVERYDAY))
    told = [{stem(word): word for word in words_of(fact)} for fact in facts]
    holders, as_written = Counter(one for stems in told for one in stems), {word.removesuffix("s") for word in words}

    def weight(one: str, stems: dict[str, str]) -> float:
        place = list(stems).index(one)
        if one in everyday or one.isdigit():
            return 0.55 if place < SUBJECT else 0.4
        is_plain = stems[one].removesuffix("s") in as_written and not stems[one].endswith("ed")
        alone = 1.5 - place / 10 if place < SUBJECT else 1 if is_plain else 0.8
        return alone * {1: 1, 2: 0.8}.get(holders[one], 0.6)

    found = [sum(weight(one, stems) for one in asked.intersection(stems)) for stems in told]
    needed = max(2 if len(words) >= LONG_MESSAGE else 1, max(found, default=0) * NEAR_THE_BEST)
    return [score if score >= needed else 0 for score in found]


def is_about_the_same(one: str, other: str) -> bool:
    """One may add a little to the other, or change a number. Facts that each have a word of their own both stand."""
    first, second = ({word.removesuffix("s") for word in words_of(text) if not word.isdigit()} for text in (one, other))
    return (first <= second or second <= first) and len(first & second) >= 0.7 * len(first | second) > 0


def says_the_same(one: str, other: str) -> bool:
    first, second = (
        {w for w in re.findall(r"\w+", text.lower()) if w.isdigit() or w in NEGATIONS} for text in (one, other)
    )
    return first == second and is_about_the_same(one, other)
