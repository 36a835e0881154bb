"""What the text in a table means: column names, units, numbers, labels and flags."""

import re
import unicodedata
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from cellgrow.errors import InputError

type Place = Callable[[int], str]  # says where a column's nth value is, for messages

NO_LABEL = frozenset({"", "nan", "#n/a", "<na>", "nat"})
MISSING = NO_LABEL | {"na", "n/a", "n.a.", "nd", "n.d.", "null", "none", "missing", "-", "–", "—", "--", "."}
MISSING |= {"?", "inf", "-inf", "+inf", "infinity", "-infinity", "∞"}
MISSING |= {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
FLAGS = dict.fromkeys(["1", "true", "t", "yes", "y", "x"], True)
FLAGS |= dict.fromkeys(["0", "false", "f", "no", "n", *MISSING], False)
ASK_DECIMAL = "?"  # as a file's decimal mark: its points may separate thousands, so the user must say

_NUMBER = re.compile(r"[-+−]?(\d+|\d{1,3}([.,' \xa0\u202f]\d{3})+|(?=[.,]\d))([.,]\d*)?([eE][-+]?\d+)?")
_GROUPED = {mark: rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+" for mark in ".,"}
_WHOLE = re.compile(r"-?\d+(?!,000$)[.,]0*|-?\d([.,]\d+)?[eE]\+\d\d?")
_BRACKETS = re.compile(r"[(\[（]([^()\[\]（）]*)[)\]）]\s*$")

_AMBIGUOUS = "could be a decimal mark or a thousands separator"
_SAY_WHICH = 'Say which mark is the decimal one, with decimal = "," or decimal = "." under [data].'


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def name_key(name: str) -> str:
    """A column's name without what people vary: case, spacing, punctuation, µ or μ or u, ² or ^2."""
    folded = unicodedata.normalize("NFKC", name).casefold().replace("μ", "u")
    folded = re.sub(r"(?<=\d)[\s_]+(?=\d)", "|", folded)  # 1_10 is not 11_0
    return re.sub(r"[\s_^()\[\]]|\.(?!\d)", "", folded)


def split_unit(name: str) -> tuple[str, str]:
    """'area (µm^2)' as 'area' and 'µm²'."""
    found = _BRACKETS.search(name)
    if not found:
        return name, ""
    unit = found[1].strip().replace("^2", "²").replace("^3", "³")
    return name[: found.start()].strip(), unit.lower() if name.isupper() else unit


def words(name: str | int) -> str:
    """'cellArea_2 (px)' as 'cell area 2'."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", split_unit(str(name))[0])
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


def natural_key(label: str) -> tuple[list[str | int], str]:
    """Sorts 'cell 2' before 'cell 10'."""
    parts = re.split(r"([0-9]{1,18})", label)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], label


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark that these numbers prove; 1,234 proves nothing."""
    for text in texts:
        mark = max(".,", key=text.rfind)
        if mark in text and is_number(text) and not re.fullmatch(_GROUPED[mark], text):
            return mark
    return None


def _may_be_thousands(column: pd.Series, decimal: str | None) -> bool:
    return decimal == ASK_DECIMAL and bool((column % 1 > 0).any())


def to_numbers(column: pd.Series, decimal: str | None, place: Place) -> np.ndarray:
    """Floats, NaN where a value is missing. Any other text is an error."""
    if column.dtype.kind in "iu" or (column.dtype.kind == "f" and not _may_be_thousands(column, decimal)):
        numbers = column.to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(numbers), numbers, np.nan)
    if column.dtype.kind == "f":
        row = int((column % 1 > 0).argmax())
        raise InputError(f"{place(row)}: the point in {column.iloc[row]:.3f} {_AMBIGUOUS}.", _SAY_WHICH)
    decimal = None if decimal == ASK_DECIMAL else decimal
    codes, distinct = pd.factorize(column.to_numpy(object), use_na_sentinel=False)
    typed = np.array([isinstance(value, float) for value in distinct], dtype=bool)
    numbers = np.full(len(distinct), np.nan)
    numbers[typed] = distinct[typed]
    text = pd.Series([str(value) for value in distinct[~typed]], np.flatnonzero(~typed), dtype=str)
    text = text.str.normalize("NFKC").str.strip().str.replace("−", "-")
    text = text[~text.str.casefold().isin(MISSING)]

    def refuse(faulty: pd.Series, cause: str, remedy: str) -> None:
        if faulty.any():
            first = faulty.idxmax()
            raise InputError(
                f"{place(int(np.argmax(codes == first)))}: {text[first][:60]!r} {cause}.", remedy
            )

    remedy = "Correct it, or empty it to leave that row out. Units belong in the header."
    refuse(~text.map(is_number).astype(bool), "is not a number", remedy)
    decimal = decimal or decimal_mark(text[text.str.contains(",")]) or decimal_mark(text)
    if decimal is None:
        refuse(text.str.contains(","), f"has a comma that {_AMBIGUOUS}", _SAY_WHICH)
    point, other = (",", ".") if decimal == "," else (".", ",")
    grouped = text.str.fullmatch(rf"{_GROUPED[other]}(?:[{point}]\d*)?")
    stray = text.str.contains(other, regex=False) & ~grouped
    refuse(stray, f"does not use the decimal mark {point!r}", "Use one decimal mark throughout.")
    bare = text.str.replace(rf"[ '{other}]", "", regex=True).str.replace(",", ".")
    refuse(bare.str.count(r"\.") > 1, "has two decimal marks", "Correct it.")
    numbers[text.index] = [float(value) for value in bare]
    return np.where(np.isfinite(numbers), numbers, np.nan)[codes]


def label_text(value: object) -> str:
    """One spelling of a label: 12, 12.0 and ' 12' are all '12'."""
    text = str(value)
    if text.isdigit():
        return text
    text = unicodedata.normalize("NFC", text).strip()
    if _WHOLE.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
        return str(int(number))
    return text


def to_labels(column: pd.Series, missing: frozenset[str] = MISSING) -> pd.Categorical:
    codes, distinct = pd.factorize(column)
    texts = [label_text(value) for value in distinct.tolist()]
    kept = np.array([None if text.casefold() in missing else text for text in texts] + [None], dtype=object)
    merged, names = pd.factorize(kept)
    return pd.Categorical.from_codes(merged[codes], pd.Index(names, dtype=object))


def to_flags(column: pd.Series, place: Place) -> np.ndarray:
    labels = to_labels(column)
    for code, label in enumerate(labels.categories):
        if label.casefold() not in FLAGS:
            raise InputError(
                f"{place(int(np.argmax(labels.codes == code)))}: {label[:60]!r} is not a division flag.",
                "A flag is 1 or 0, true or false, yes or no. Name a column that numbers the cycles as event.",
            )
    return np.array([FLAGS[label.casefold()] for label in labels.categories] + [False])[labels.codes]
