"""Korean G2P by the Standard Pronunciation rules (표준 발음법). Numbers in comments are its articles.

Every rule acts on one vowel, or on a junction: a coda and the next onset. Each vowel and junction yields its possible
sounds, the standard one first. Where the standard depends on morphology that spelling does not show, both are offered.
"""

import heapq
import re
from collections.abc import Sequence

from stationvoice_tools.g2p.hangul import Syllable, split

MAX_VARIANTS = 6

type Junction = tuple[str, str]  # a coda and the next onset, as spoken

_CLUSTERS = frozendict({
    "ㄳ": "ㄱㅅ", "ㄵ": "ㄴㅈ", "ㄶ": "ㄴㅎ", "ㄺ": "ㄹㄱ", "ㄻ": "ㄹㅁ", "ㄼ": "ㄹㅂ",
    "ㄽ": "ㄹㅅ", "ㄾ": "ㄹㅌ", "ㄿ": "ㄹㅍ", "ㅀ": "ㄹㅎ", "ㅄ": "ㅂㅅ",
})  # fmt: skip
_CODAS_BY_SOUND = frozendict(
    {"ㄱ": "ㄲㅋㄳㄺ", "ㄴ": "ㄵㄶ", "ㄷ": "ㅅㅆㅈㅊㅌㅎ", "ㄹ": "ㄼㄽㄾㅀ", "ㅁ": "ㄻ", "ㅂ": "ㅍㅄㄿ"}
)
_NEUTRAL = frozendict({coda: sound for sound, codas in _CODAS_BY_SOUND.items() for coda in codas})  # 9 to 11
_TENSE = frozendict(zip("ㄱㄷㅂㅅㅈ", "ㄲㄸㅃㅆㅉ", strict=True))
_ASPIRATED = frozendict(zip("ㄱㄷㅂㅈ", "ㅋㅌㅍㅊ", strict=True))
_NASAL = frozendict(zip("ㄱㄷㅂ", "ㅇㄴㅁ", strict=True))
_GLIDING = "ㅑㅒㅕㅖㅛㅠ"
_WITHOUT_GLIDE = frozendict(zip(_GLIDING, "ㅏㅐㅓㅔㅗㅜ", strict=True))

_LETTER_NAMES = frozendict(
    {"디귿": "ㅅ", "지읒": "ㅅ", "치읓": "ㅅ", "티읕": "ㅅ", "히읗": "ㅅ", "키읔": "ㄱ", "피읖": "ㅂ"}
)  # 16
_NOUNS_IN_LK = "닭흙칡삵"  # other syllables in ㄺ are verb stems (11)
# Words that take an inserted ㄴ when they end or continue a compound (29).
_TAKES_N = re.compile("역$|역(?=[이까으에])|여울|여대|여고|여중|여자|열차|예술|유원지|요금|잎")
# Suffixes whose ㄹ becomes ㄴ after a two-syllable word in ㄴ (20), and the mountain passes that look like them.
_SUFFIX_IN_R = re.compile("(?<=[가-힣]{2})(?<!대관)[란량력령례로론료류]")
# Dependent nouns and endings that are tense after the ending -(으)ㄹ (27).
_TENSE_AFTER_L = re.compile(r"(?<= )(?:것|거|게|곳|데|바[를가는]|수|적|줄|도리|사람)|(?<=할)(?:걸|게|밖에)")


def spoken_forms(text: str) -> list[str]:
    """Up to `MAX_VARIANTS` pronunciations of `text`, as phonetically spelt Hangul, the standard one first.

    `text` is Hangul words separated by single spaces, said without a pause.
    """
    positions = [i for i, character in enumerate(text) if character != " "]
    choices: list[Sequence[str | Junction]] = [[("", split(text[positions[0]]).onset)]]
    for here, following in zip(positions, [*positions[1:], None], strict=True):
        choices.append(_vowels(text, here))
        choices.append([(_neutral_coda(text, here), "")] if following is None else _junctions(text, here, following))
    return list(dict.fromkeys(_spell(picked) for picked in _likeliest(choices)))


def as_written(text: str) -> str:
    """The spoken form of a pronunciation that a user spelt out. Only liaison and coda neutralisation apply."""
    text = text.replace(" ", "")
    picked: list[str | Junction] = [("", split(text[0]).onset)]
    for here, syllable in enumerate(map(split, text)):
        onset = split(text[here + 1]).onset if here + 1 < len(text) else ""
        links = syllable.coda and onset == "ㅇ"
        picked += [syllable.vowel, _linked(text, here, here + 1) if links else (_neutral_coda(text, here), onset)]
    return _spell(tuple(picked))


def _likeliest(choices: list[Sequence[str | Junction]]) -> list[tuple[str | Junction, ...]]:
    """The `MAX_VARIANTS` combinations of one option from each choice whose ranks have the lowest sum."""
    kept: list[tuple[int, tuple[str | Junction, ...]]] = [(0, ())]
    for options in choices:
        grown = [(cost + rank, (*picked, option)) for cost, picked in kept for rank, option in enumerate(options)]
        kept = heapq.nsmallest(MAX_VARIANTS, grown, key=lambda item: item[0]) if len(options) > 1 else grown
    return [picked for _, picked in kept]


def _spell(picked: tuple[str | Junction, ...]) -> str:
    """Compose syllables from alternating junctions and vowels."""
    spelt = ""
    for i in range(1, len(picked), 2):
        onset, vowel = picked[i - 1][1], str(picked[i])
        if onset in "ㅈㅉㅊ":  # 5: these consonants swallow a following glide
            vowel = _WITHOUT_GLIDE.get(vowel, vowel)
        spelt += str(Syllable(onset, vowel, picked[i + 1][0]))
    return spelt


def _vowels(text: str, at: int) -> list[str]:
    onset, vowel, _ = split(text[at])
    starts_word, ends_word = at == 0 or text[at - 1] == " ", text[at + 1 : at + 2] in ("", " ")
    if vowel == "ㅢ":  # 5
        if onset != "ㅇ":
            return ["ㅣ"]
        return ["ㅢ", "ㅡ", "ㅣ"] if starts_word else ["ㅢ", "ㅣ", "ㅔ"] if ends_word else ["ㅢ", "ㅣ"]
    if vowel == "ㅖ" and onset != "ㅇ":  # 5
        return ["ㅖ", "ㅔ"]
    if text[at] == "어" and not starts_word and split(text[at - 1])[1:] in (("ㅣ", ""), ("ㅚ", "")):  # 22
        return ["ㅓ", "ㅕ"]
    return [vowel]


def _neutral_coda(text: str, at: int) -> str:
    """Coda neutralisation: the sound of a coda before a consonant or a pause."""
    if text[at] == "밟" or text[at : at + 2] in ("넓죽", "넓둥", "넓적"):  # 10
        return "ㅂ"
    coda = split(text[at]).coda
    return _NEUTRAL.get(coda, coda)


def _junctions(text: str, here: int, following: int) -> list[Junction]:
    """The possible sounds of the junction between the syllables at `here` and `following`."""
    coda, onset = split(text[here]).coda, split(text[following]).onset
    if not coda:
        return [("", onset)]
    if onset == "ㅇ":
        return _before_vowel(text, here, following)
    if onset == "ㅎ":
        return _before_h(text, here, following)
    if coda in "ㅎㄶㅀ":  # 12
        rest = _CLUSTERS.get(coda, "ㅎ")[:-1]
        if onset in _ASPIRATED or onset == "ㅅ":
            return [(rest, _ASPIRATED.get(onset, "ㅆ"))]
    return [casual for junction in _before_consonant(text, here, following) for casual in _with_casual_form(junction)]


def _before_vowel(text: str, here: int, following: int) -> list[Junction]:
    coda, final, vowel = split(text[here]).coda, _neutral_coda(text, here), split(text[following]).vowel
    inserted = ("ㄹ", "ㄹ") if final == "ㄹ" else (_NASAL.get(final, final), "ㄴ")  # 29
    carried = ("ㅇ", "ㅇ") if final == "ㅇ" else ("", final)  # 15
    if following > here + 1:
        if vowel in _GLIDING or text[following] in "일입잎":
            return [inserted, carried]
        return [carried, inserted] if vowel == "ㅣ" else [carried]
    if _TAKES_N.match(text, following) and (here > 0 or text[following] != "역"):  # 전역 is no compound
        return [inserted, carried]
    linked = _linked(text, here, following)
    if vowel in _GLIDING:
        could_be_compound = len(text.replace(" ", "")) > 2 or text[here : following + 1] in ("금융", "검열")
        return [linked, inserted] if could_be_compound else [linked]
    if coda in "ㅎㄶㅀ" or text[following] in "이인일임입으은을음에의":
        return [linked]
    # Other syllables may be endings (13, 14) or begin a word of their own (15).
    is_ending = re.match("[아어](?![래미치])|[았었]", text[following:]) or coda in "ㄲㅆ"
    return list(dict.fromkeys([linked] if is_ending else [carried, linked]))


def _linked(text: str, here: int, following: int) -> Junction:
    """Liaison (13, 14): a coda becomes the onset of the ending that follows it."""
    coda = _LETTER_NAMES.get(text[max(0, here - 1) : here + 1], split(text[here]).coda)
    if coda == "ㅇ":
        return "ㅇ", "ㅇ"
    sounds = _CLUSTERS.get(coda, coda).removesuffix("ㅎ")  # 12
    if not sounds:
        return "", "ㅇ"
    stays, moves = sounds[:-1], sounds[-1]
    if text[following] in "이인일임입여였":  # 17
        moves = {"ㄷ": "ㅈ", "ㅌ": "ㅊ"}.get(moves, moves)
    return stays, "ㅆ" if stays and moves == "ㅅ" else moves


def _before_h(text: str, here: int, following: int) -> list[Junction]:
    coda, final = split(text[here]).coda, _neutral_coda(text, here)
    if following == here + 1 and text[following] in "히혀혔힌힐힘":  # the suffix -히-
        sounds = _CLUSTERS.get(coda, coda)
        if sounds[-1] in _ASPIRATED:  # 12, 17
            return [(sounds[:-1], "ㅊ" if coda == "ㄷ" else _ASPIRATED[sounds[-1]])]
    if final in _ASPIRATED:  # 12
        return [("", _ASPIRATED[final])]
    return [(final, "ㅎ"), ("ㅇ", "ㅇ") if final == "ㅇ" else ("", final)]  # most speakers drop this ㅎ


def _before_consonant(text: str, here: int, following: int) -> list[Junction]:
    coda, final, onset = split(text[here]).coda, _neutral_coda(text, here), split(text[following]).onset
    same_word = following == here + 1
    if onset == "ㄹ":
        if final == "ㄴ":  # 20
            both = [("ㄹ", "ㄹ"), ("ㄴ", "ㄴ")]
            return both[::-1] if _SUFFIX_IN_R.match(text, following) or not same_word else both
        return [("ㄹ", "ㄹ") if final == "ㄹ" else (_NASAL.get(final, final), "ㄴ")]  # 19
    if onset in "ㄴㅁ":  # 18, 20
        return [(_NASAL.get(final, final), "ㄹ" if (final, onset) == ("ㄹ", "ㄴ") else onset)]
    if onset not in _TENSE:
        return [(final, onset)]
    plain, tense = (final, onset), (final, _TENSE[onset])
    if (coda, onset) == ("ㄺ", "ㄱ") and same_word and text[here] not in _NOUNS_IN_LK:  # 11
        return [("ㄹ", "ㄲ"), tense]
    if final in _NASAL:  # 23
        return [tense]
    if coda in "ㄵㄻㄼㄾ" and same_word:  # 24, 25; but not before the causative -기-
        return [plain, tense] if coda == "ㄻ" and text[following] in "기겨겼긴길" else [tense]
    if coda == "ㄹ" and _TENSE_AFTER_L.match(text, following):
        return [tense, plain]
    if coda == "ㄹ" and onset in "ㄷㅅㅈ" and same_word:  # 26: tense if Sino-Korean, as most names are
        if text[here] == text[following]:
            return [plain]
        return [plain, tense] if re.match("다( |$)", text[following:]) else [tense, plain]
    return [plain]


def _with_casual_form(junction: Junction) -> list[Junction]:
    """A junction and its form in casual speech: 냇가 as 내까 (30), 신길 as 싱길 (not standard, by 21)."""
    coda, onset = junction
    if coda == "ㄷ":
        return [junction, ("", onset)]
    if coda == "ㄴ" and onset in "ㄱㄲㅋㅁㅂㅃㅍ":
        return [junction, ("ㅇ" if onset in "ㄱㄲㅋ" else "ㅁ", onset)]
    return [junction]
