"""Text normalisation: writing digits, Latin letters and punctuation out in Hangul."""

import itertools
import re
import unicodedata

from stationvoice.errors import StationVoiceError
from stationvoice_tools.g2p.numbers import DIGITS, counting, sino_korean

MAX_READINGS = 4

_ENGLISH_DIGITS = ("제로", "원", "투", "쓰리", "포", "파이브", "식스", "세븐", "에이트", "나인")
_LETTERS = frozendict({
    "A": "에이", "B": "비", "C": "씨", "D": "디", "E": "이", "F": "에프", "G": "지", "H": "에이치", "I": "아이",
    "J": "제이", "K": "케이", "L": "엘", "M": "엠", "N": "엔", "O": "오", "P": "피", "Q": "큐", "R": "알", "S": "에스",
    "T": "티", "U": "유", "V": "브이", "W": "더블유", "X": "엑스", "Y": "와이", "Z": "제트",
})  # fmt: skip
_LATIN_WORDS = frozendict({
    "EXPO": "엑스포", "BEXCO": "벡스코", "KINTEX": "킨텍스", "COEX": "코엑스", "KAIST": "카이스트",
    "POSCO": "포스코", "CITY": "시티", "PARK": "파크", "TOWN": "타운", "CENTER": "센터",
})  # fmt: skip
_NATIVE_COUNTERS = "명|개(?![월국년])|살|시|마리|장|가지|달(?!러)|사람|잔|번째|군데|곳|권|병"
_LONGEST_INITIALISM = 4
_DOTS = "·ㆍ․‧∙•・⋅"
_TOKEN = re.compile(r"(?P<hangul>[가-힣]+)|(?P<digits>\d+(?:[.,]\d+)*)|(?P<latin>[A-Za-z]+)|(?P<other>.)", re.A | re.S)


class PronunciationError(StationVoiceError):
    """Text that the rules cannot read."""


def normalise(text: str) -> str:
    """Apply NFKC, unify middle dots, and remove invisible characters and extra spaces."""
    text = unicodedata.normalize("NFKC", re.sub(f"[{_DOTS}]", "·", text))
    return " ".join("".join(c for c in text if unicodedata.category(c) != "Cf").split())


def readings(text: str) -> list[str]:
    """Up to `MAX_READINGS` ways to write `text` as Hangul words with single spaces, the likeliest first."""
    text = re.sub(r"(?<=\d)·(?=\d)", ".", normalise(text))
    options = [_read(token, text) for token in _TOKEN.finditer(text)]
    combinations = itertools.islice(itertools.product(*options), MAX_READINGS)
    written = [" ".join("".join(combination).split()) for combination in combinations]
    if not written[0]:
        raise PronunciationError(f"'{text}' has nothing to pronounce")
    return written


def _read(token: re.Match[str], text: str) -> list[str]:
    word = token.group()
    if token.lastgroup == "hangul":
        return [word]
    if token.lastgroup == "latin":
        return [_read_latin(word)]
    if token.lastgroup == "digits":
        return _read_digits(word, before=text[: token.start()], after=text[token.end() :])
    if word == "&":
        return ["앤"]
    if word in " ~" or (unicodedata.category(word).startswith("P") and word not in "%#@"):
        return [" "]
    raise PronunciationError(f"cannot read {word!r} (U+{ord(word):04X}) in {text!r}")


def _read_latin(word: str) -> str:
    if word.upper() in _LATIN_WORDS:
        return _LATIN_WORDS[word.upper()]
    looks_like_word = len(word) > 2 and not word.isupper() and re.search("[aeiou]", word)
    if looks_like_word or len(word) > _LONGEST_INITIALISM:
        raise PronunciationError(f"cannot tell how the Latin word '{word}' is said")
    return "".join(_LETTERS[letter] for letter in word.upper())


def _read_digits(digits: str, before: str, after: str) -> list[str]:
    """The readings of a number in a name, given the text on each side of it."""
    if re.fullmatch(r"\d{1,3}(,\d{3})+", digits):
        digits = digits.replace(",", "")
    one_by_one = "".join(DIGITS[int(digit)] for digit in digits if digit.isdigit())
    if not digits.isdigit():  # a date that became a name: 4.19
        return [one_by_one]
    if (digits[0] == "0" and len(digits) > 1) or len(digits) > 12:
        return [one_by_one.replace("영", "공")]
    number = sino_korean(int(digits))
    if len(digits) == 1 and re.search("[A-Za-z]$", before):  # T1
        return [_ENGLISH_DIGITS[int(digits)], number]
    if after.startswith("터미널"):
        return [number, "제" + number] if not before.endswith("제") else [number]
    if before and before[-1] != " ":  # the number is a word of its own: 종로 3가
        number = " " + number
    if re.match("연[대승패속]", after):  # a word of its own, too
        number += " "
    return [number, one_by_one] if len(digits) > 2 and "0" not in digits else [number]


def read_out(transcript: str) -> str:
    """Write a sentence out in Hangul, with numbers read as in prose: 2명 is 두 명, 3.5% is 삼 점 오 퍼센트."""

    def counted(match: re.Match[str]) -> str:
        return f"{counting(int(match[1]))} "

    text = re.sub(rf"(?<![\d.,])(1?[1-9]|[12]0) ?(?={_NATIVE_COUNTERS})", counted, normalise(transcript))
    text = re.sub(r"(?<![\d.,])(6|10)월", lambda match: "유월" if match[1] == "6" else "시월", text)
    text = re.sub(
        r"(?<![\d.])(\d+)\.([0-9]+)(?![\d.]\d)", lambda m: f"{m[1]} 점 {''.join(DIGITS[int(d)] for d in m[2])}", text
    )
    return readings(re.sub(r"(?<=[\d가-힣]) ?%", " 퍼센트", text))[0]
