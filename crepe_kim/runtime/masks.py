"""The steps that hide e-mail addresses, and card and phone numbers.

Every repeat that could be tried in several ways has a bound, which keeps the time linear in an
engine that backtracks.
"""

from .steps import replace


def _either(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


# Scripts that are written without spaces are left out, or an address would swallow its sentence.
LETTERS = "A-Za-z\u00c0-\u0dff\u1e00-\u1fff"
EMAILS = replace(
    rf"[{LETTERS}0-9._%+'-]{{1,64}}(?:@|%40)[{LETTERS}0-9.-]{{1,100}}\.[{LETTERS}]{{2,}}",
    " _email_ ",
)

# What may part a number's groups, beside the full stop. These are the insides of [] classes.
SPACES = "\\p{Zs}\t-\r\x85\u200b\u2028\u2029"
MARKS = "\\p{Pd}\u2212()/"

LONG_NUMBER = _either(
    rf"\+?\(?\p{{Nd}}(?:[{SPACES}{MARKS}.]{{0,4}}\p{{Nd}}){{7,}}",  # +1 (202) 555.0142, 12 34 56 78
    r"\p{Nd}{7}",  # 5550142
    r"\b[0-9]{3}-[0-9]{4}\b",  # 555-0142
)

YEAR = "(?:19|20)[0-9]{2}"
DAY = "[0-3]?[0-9]"  # or a month, since countries differ in their order
OTHER_DIGIT = r"[^\P{Nd}0-9]"
DATE = _either(
    f"{YEAR}[-./ ]{DAY}[-./ ]{DAY}",  # 2024-01-15
    rf"{DAY}\.? {DAY}\.? {YEAR}",  # 15. 1. 2024
    f"{DAY}[-./]{DAY}[-./](?:19|20)?[0-9]{{2}}",  # 15.01.2024, 1/15/24
    f"{OTHER_DIGIT}{{1,4}}[-./]{OTHER_DIGIT}{{1,2}}[-./]{OTHER_DIGIT}{{1,4}}",
)
# A comma or a colon ends a number, so neither 1,299 nor 10:30 needs a form here.
PRICE = _either(
    r"[0-9]{1,6}\.[0-9]{2}",  # 19.99
    r"[1-9][0-9]{0,2}\p{Zs}[0-9]{3}\.[0-9]{2}",  # 1 299.99
    r"[1-9][0-9]?(?:\.[0-9]{3}){1,2}",  # 1.299
    r"[1-9][0-9]{2}(?:\.000){1,2}",  # 150.000
    r"[1-9][0-9]{0,2}(?:\p{Zs}[0-9]{2}0)?\p{Zs}000",  # 12 500 000
)
ITEM = _either(DATE, YEAR, PRICE)
GAP = rf"\.?[{SPACES}{MARKS}]{{1,4}}"
SPACED_GAP = rf"[.)]?[{SPACES}][{SPACES}{MARKS}]{{0,3}}"
SHORT = "[0-9]{1,2}"  # such as an hour before its colon, or the cents after a comma
ROUND = "[1-9][0-9]{0,3}00"

# This must match a number whole, so a date inside a card's number does not save that number.
HARMLESS_NUMBER = r"\(?" + _either(
    f"(?:{SHORT}{SPACED_GAP})?{ITEM}(?:{GAP}{ITEM}){{0,11}}(?:{SPACED_GAP}{SHORT})?",
    rf"{DATE}{SPACED_GAP}[0-2][0-9](?:\.?[0-5][0-9]){{1,2}}",  # 2024-01-15 1030
    r"[0-5][0-9]\.[0-9]{6}",  # a time's seconds and microseconds
    r"[1-9][0-9]{0,2}(?:\p{Zs}[0-9]{3}){2}\.[0-9]{2}",  # 1 234 567.89
    f"{ROUND}{GAP}{ROUND}",  # 1500-2000
)
NUMBERS = replace(LONG_NUMBER, " _number_ ", unless=HARMLESS_NUMBER)

MASKS = [EMAILS, NUMBERS]
