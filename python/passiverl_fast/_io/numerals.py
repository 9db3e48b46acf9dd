"""Numbers and flags written as text."""

import polars as pl

from .errors import UnclearError, refuse
from .origin import DecimalHint, Notation

_NAMES = {".": "point", ",": "comma"}
_OTHER = {".": ",", ",": "."}
_SPACERS = " \u00a0\u202f\u2009'\u2019"
_EITHER_WAY = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"

_CURRENCY = r"(?:[A-Z]{1,2}\$|\p{Sc})"
_DECORATION = r"\p{Sc}|%|\(|[0-9]-$"

_TRUE_WORDS = ("true", "yes", "t", "y", "1")
_FALSE_WORDS = ("false", "no", "f", "n", "0")


def _fits(texts: pl.Series, mark: str) -> pl.Series:
    """Which texts are numbers when `mark` is the decimal mark. Digits may be grouped in threes, or Indian style."""
    group = f"[{_OTHER[mark]}{_SPACERS}]"
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+|[1-9][0-9]?(,[0-9]{{2}})+{group}[0-9]{{3}}"
    return texts.str.contains(f"^[-+\u2212]?(({whole})([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?$")


def is_number(texts: pl.Series) -> pl.Series:
    return _fits(texts, ".") | _fits(texts, ",")


def decimal_marks_shown(texts: pl.Series) -> list[str]:
    """The marks that some text needs in order to be a number, in order of appearance."""
    point = _fits(texts, ".")
    comma = _fits(texts, ",")
    needed = {".": (point & ~comma).arg_true(), ",": (comma & ~point).arg_true()}
    return sorted((mark for mark, rows in needed.items() if len(rows)), key=lambda mark: needed[mark][0])


def _undecorated(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Without currency signs, percent signs and accountants' negatives; and what each is then to be divided by."""
    currencies = texts.str.extract(f"({_CURRENCY})")
    if len(named := currencies.drop_nulls()):
        refuse((currencies != named[0]).fill_null(False), "is in another currency than the amounts before it")
    bare = texts.str.replace(rf"\s*{_CURRENCY}\s*", "")
    bare = bare.set((bare == "-") & currencies.is_not_null(), "0")
    is_negative = bare.str.contains(r"^\([0-9.,].*\)$|^[0-9.,].*-$")
    bare = bare.str.replace(r"^\((.*)\)$|^(.*)-$", "$1$2").zip_with(is_negative, bare)
    is_percent = bare.str.ends_with("%")
    bare = bare.str.strip_suffix("%").str.strip_chars()
    refuse(~is_number(bare), "is not a number")
    return bare, (1.0 + 99 * is_percent.cast(pl.Float64)) * (1 - 2 * is_negative.cast(pl.Float64))


def parse_numbers(texts: pl.Series, notation: Notation, hint: DecimalHint) -> pl.Series:
    """Trimmed texts without nulls as Int64 if they all are such, else Float64."""
    integers = texts.cast(pl.Int64, strict=False)
    if not integers.has_nulls():
        return integers
    if texts.str.contains(_DECORATION).any():
        bare, factor = _undecorated(texts)
        numbers = parse_numbers(bare, notation, hint)
        return numbers / factor
    mark = notation.decimal_mark or next(iter(decimal_marks_shown(texts)), None)
    if mark is None:
        unclear = texts.str.replace("\u2212", "-", literal=True).str.contains(_EITHER_WAY)
        if hint.shown is None:
            # That points are usual does not make 1,234 a thousand: only other numbers can show that.
            doubtful = unclear & texts.str.contains(",", literal=True) if hint.point_is_usual else unclear
            problem = "could have a decimal mark or a thousands separator; give the decimal mark with {decimal}"
            refuse(doubtful, problem, UnclearError)
        mark = (hint.shown or ".") if unclear.any() else None
    notation.decimal_mark = mark
    mark = mark or "."
    fits = _fits(texts, mark)
    if not fits.all():
        refuse(~is_number(texts), "is not a number")
        refuse(~fits, f"does not have the decimal {_NAMES[mark]} of the numbers before it")
    dropped = [_OTHER[mark], *_SPACERS]
    plain = texts.str.replace_many([mark, "\u2212", *dropped], [".", "-"] + [""] * len(dropped))
    return plain.cast(pl.Float64)


def parse_flag(label: object) -> bool | None:
    """True or False for a usual spelling of either, else None."""
    word = str(label).strip().lower()
    whole, _, fraction = word.replace(",", ".").partition(".")
    if whole in ("0", "1") and not fraction.strip("0"):
        word = whole
    return True if word in _TRUE_WORDS else False if word in _FALSE_WORDS else None
