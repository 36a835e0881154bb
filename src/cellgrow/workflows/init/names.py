"""What a column's name suggests that it holds."""

import re

from cellgrow.lineages.plausibility import LOGARITHM
from cellgrow.readers.values import words

type Name = str | int

# A label's name ends with what it labels: "cell id" is one, and "cell width" is not.
_LABEL = r"\b({})s?( ?(id|no|nr|num|number|index|idx|name|label|type))*$"
# For each role, patterns for the words of a column's name; an earlier pattern outranks a later one.
NAMES = {
    "time": [
        r"^(time|t|position t)( (s|sec|min|h|hr))?$|^(min|minutes|hours|seconds)$",
        r"\b(time|elapsed)\b(?! ?(point|step|index))",
        r"\b(frames?|slice|image number|time ?(point|step|index))\b",
        r"\bage\b",
    ],
    "size": [
        r"^(cell )?(areas?|length|len|volume|vol|size|mass)( (um|px|fl)( [23])?)?$",
        r"\b(areas?|length|len|volume|vol|size|(?<!of )mass)\b",
        r"\b(major|long axis|feret|pole to pole)\b",
    ],
    "parent": [r"\b(parent|mother|par\b|pid\b)"],
    "condition": [
        _LABEL.format("condition|strain|treatment|medium|media|food|diet|genotype|drug|dose|group")
    ],
    "replicate": [_LABEL.format("replicate|rep|repeat"), _LABEL.format("day|date|experiment|exp|batch")],
    "not a size": [
        r"\b([xyz]|position|cent(er|re|roid)|intensity|fluo\w*|gfp|[rcy]fp|width|angle|quality)\b"
    ],
    "event": [_LABEL.format("event|cycle|generation|gen")],
    "place": [_LABEL.format("movie|position|pos|fov|field|lane|channel|chamber|trap|well|file|xy|scene")],
    "cell": [
        _LABEL.format("cell|bacterium|lineage|colony|track|trajectory|particle") + "|^track objects label",
        _LABEL.format("id|label|object|roi|egg|no"),
    ],
    "division": [r"\b(div|divi\w+|birth|born|flag)\b"],
}


def named(role: str, among: list[Name]) -> list[Name]:
    """The columns whose names best suit a role."""
    if role == "size":
        among = [name for name in among if not LOGARITHM.search(words(name))]
    for pattern in NAMES[role]:
        if found := [name for name in among if re.search(pattern, words(name))]:
            return found
    return []


def has_role(name: Name) -> bool:
    spaced = words(name)
    return any(
        re.search(pattern, spaced) for role in NAMES if role != "not a size" for pattern in NAMES[role]
    )
