"""What a spreadsheet does to text that looks like a number, a date or a time."""

import re
from collections import Counter
from decimal import Context, Decimal

NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d{1,4})?%?")
# As English and the larger languages of Europe begin them.
MONTHS = (
    "jan|ene|gen|янв feb|fév|fev|фев mar|mär|mrz|mrt|мар apr|abr|avr|апр may|mai|mag|mei|maj|ма[йя] jun|juin|giu|июн "
    "jul|juil|lug|июл aug|ago|aoû|авг sep|set|сен oct|okt|ott|out|окт nov|ноя dec|dez|déc|dic|дек"
)
MONTH = rf"(?:{MONTHS.replace(' ', '|')})(?:[^\W\d]\.?|ch|il|ust|uary|ruary|tember|ober|ember|\.)?"
SPELT = rf"\d\d?[-./ ]*{MONTH}([-./ ]+\d{{2,4}})?|{MONTH}[-./ ]*\d{{1,4}}(,? \d{{4}})?"
TYPED_DATE = re.compile(rf"\d{{1,4}}([-/.:]\d{{1,4}}){{1,2}}\.?|{SPELT}")
SHOWN_DATE = re.compile(
    rf"{SPELT}|(\d+[年月日년월일] ?)+|\d\d?(:\d\d){{1,2}}( [ap]m)?"
    r"|(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d)( 00?:00(:00)?)?"
)


def may_become(written: str, saved: str) -> bool:
    """Whether a spreadsheet that opens the cell `written` may save it as `saved`, such as 1.1 for 1.10."""
    written, saved = written.lower(), saved.lower()
    if NUMBER.fullmatch(written) and NUMBER.fullmatch(saved):
        shown = _value(saved)
        is_rounded = "e" in saved or len(written) > 15  # 1.23457E+12; and it keeps only 15 digits
        digits = min(len(shown.normalize().as_tuple().digits), 15) if is_rounded else 100
        return Context(prec=digits).plus(_value(written)) == shown
    is_reshaped = re.sub(r"\d", "0", written) != re.sub(r"\d", "0", saved)
    is_date = TYPED_DATE.fullmatch(written) and SHOWN_DATE.fullmatch(saved)
    return bool(is_date and is_reshaped and _parts(written) <= _parts(saved))


def _value(text: str) -> Decimal:
    return Decimal(text.replace(",", ".").removesuffix("%")) / (100 if text.endswith("%") else 1)


def _parts(date: str) -> Counter[int]:
    """Its numbers, with a month as its number and a year without its century."""
    months = [number for number, names in enumerate(MONTHS.split(), 1) if re.search(rf"(?<![^\W\d])({names})", date)]
    return Counter([*months, *(int(number) % 100 for number in re.findall(r"\d{1,4}", date))])
