"""Korean number words, in the Sino-Korean and the native system."""

DIGITS = "영일이삼사오육칠팔구"
MAX_NATIVE = 99
_ONES = ("", "하나", "둘", "셋", "넷", "다섯", "여섯", "일곱", "여덟", "아홉")
_TENS = ("", "열", "스물", "서른", "마흔", "쉰", "예순", "일흔", "여든", "아흔")
_BEFORE_COUNTER = frozendict({1: "한", 2: "두", 3: "세", 4: "네"})


def sino_korean(number: int) -> str:
    """The Sino-Korean word for a number from 0 up: 63 is 육십삼."""
    for size, unit in ((10**8, "억"), (10**4, "만"), (1000, "천"), (100, "백"), (10, "십")):
        if number >= size:
            times, rest = divmod(number, size)
            head = sino_korean(times) if times > 1 or unit == "억" else ""
            return head + unit + (sino_korean(rest) if rest else "")
    return DIGITS[number]


def native(number: int) -> str:
    """The native word for 1 to `MAX_NATIVE`, as said on its own: 하나, 열둘."""
    return _TENS[number // 10] + _ONES[number % 10]


def counting(number: int) -> str:
    """The native word for 1 to `MAX_NATIVE`, as said before a counter: 한 (명), 열두 (시)."""
    return "스무" if number == 20 else _TENS[number // 10] + _BEFORE_COUNTER.get(number % 10, _ONES[number % 10])
