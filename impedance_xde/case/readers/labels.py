"""Column labels such as `Re Z [kOhm/m]`, and the vocabulary that identifies them.

A pattern assigns a role to a label. Every other word of the label must be known for that role, since an
unknown word may change the quantity, as in `Re Z/Z0`, `Mag_dB` or `R_linac`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from .label_units import Unit, UnitKind, extract_unit


class Role(StrEnum):
    """The quantity in a column."""

    FREQUENCY = "frequency"
    REAL = "real part"
    IMAGINARY = "imaginary part"
    MAGNITUDE = "magnitude"
    PHASE = "phase"
    LOSS_TANGENT = "loss tangent"
    CONDUCTIVITY = "conductivity"
    SHUNT_IMPEDANCE = "shunt impedance"
    R_OVER_Q = "R/Q"
    QUALITY = "quality factor"
    COMPONENT = "component"
    AZIMUTHAL_ORDER = "azimuthal order"
    SLOT = "slot"
    BUCKET = "bucket"
    INTENSITY = "intensity"
    TIME = "time"
    POSITION = "position"
    LINE_DENSITY = "current or line density"


# Pairs of a role and a regular expression for `Label.name`. The first match decides.
type RolePatterns = tuple[tuple[Role | None, str], ...]

PART_WORDS = {
    Role.REAL: "re|real",
    Role.IMAGINARY: "im|img|imag|imaginary",
    Role.MAGNITUDE: "abs|absolute|mag|magnitude|mod|modulus|amplitude",
    Role.PHASE: "phase|arg|argument|angle|phi|φ",
}
FREQUENCY_WORDS = (
    r"f|fr|f0|fres|freqs?|fr[eé]quen\w+|nu|ν|w|omega|angular|0|r|res|resonan(?:ce|t)|mode|cent(?:er|re)"
)
DIMENSIONLESS_WORDS = r"[\[(][-1][\])]|unitless|dimensionless"
REMARK_WORDS = r"(?:remark|comment|note|name|label|description)s?"

_REAL, _IMAGINARY = (rf"\b(?:z\w*)?(?:{PART_WORDS[role]})(?:z\w*)?\b" for role in (Role.REAL, Role.IMAGINARY))
_MAGNITUDE = rf"\|.+\||\bz?(?:{PART_WORDS[Role.MAGNITUDE]})z?\b"
_PHASE = rf"\bz?(?:{PART_WORDS[Role.PHASE]})z?\b"
_PART = f"{_REAL}|{_IMAGINARY}|{_MAGNITUDE}|{_PHASE}"
UNCERTAINTY = r"\b(?:err|errors?|std|stdev|uncertainty|ref)\b"
UNCERTAINTY_PATTERNS: RolePatterns = ((None, UNCERTAINTY),)
FREQUENCY_PATTERNS: RolePatterns = ((Role.FREQUENCY, r"\bfr[eé]q|^\W*(?:f|fr|f0|fres|nu|ν|w|omega)\b"),)
COMPLEX_PATTERNS: RolePatterns = (
    (Role.REAL, _REAL),
    (Role.IMAGINARY, _IMAGINARY),
    (Role.MAGNITUDE, _MAGNITUDE),
    (Role.PHASE, _PHASE),
    *FREQUENCY_PATTERNS,
)

# What any label may contain: its unit and sign, brackets, separators and articles.
SYNTAX = (
    rf"(?:/|-|in(?: units of)?) ?§|§|^-|(?<=\w)-(?=[^\W\d])|[/-](?= ?(?:{_PART}))|[\[\](),:]"
    r"|of|the|part|values?"
)
WORD_EDGE = r"(?:(?<!\w)|(?!\w))"  # Unlike \b, it also matches between two symbols.
LOGARITHMIC_SCALE = (
    r"(?<!\d)(?<!\d )\bd ?b(?:m|ohm)?\b|\bdecibel",
    "it holds decibels; convert the values to a linear scale",
)
# Words that may stand in brackets, where any other word may be an unknown unit.
BRACKETED_WORD = re.compile(
    rf"{_PART}|z\w*|[xyfqr1⊥∥-]|in|omega|part|linear"
    r"|(?:long|dip|quad|trans|perp|rel|eps)\w*|unitless|dimensionless|mu\w?|delta|[μεδ]\w?"
)
DENOMINATOR = re.compile(rf"(?:/|\bover\b)(?!\s*(?:§|q ?[0l]?\b|{_PART})).*")
SCALE_FACTOR = re.compile(r"10 ?\^|\de[-+]?\d|\b10{2,}\b|[*×%]|\b(?:per|n|log\w*|norm\w*)\b|hz|ohm")


@dataclass(frozen=True)
class Label:
    text: str  # As in the file.
    name: str  # Normalized and in lower case, with § for the unit.
    unit: Unit | None

    @property
    def sign(self) -> float:
        return -1.0 if self.name.startswith("-") else 1.0

    def find_role(self, patterns: RolePatterns) -> Role | None:
        for role, pattern in patterns:
            if re.search(pattern, self.name):
                return role
        is_bare_frequency_unit = self.unit and self.unit.kind is UnitKind.FREQUENCY and len(self.name) <= 3
        return Role.FREQUENCY if is_bare_frequency_unit else None

    def find_unknown_unit(self) -> str:
        """Return the text that stands in the position of a unit, divisor or factor but is none, or ""."""
        if match := SCALE_FACTOR.search(self.name) or DENOMINATOR.search(self.name):
            return match[0].replace("§", "").strip(" [](),")
        name = re.sub(r"(?<=§[\])]) ?\([a-z +,]+\)$", "", self.name)  # A remark after the unit.
        qualifiers = [*re.findall(r"[\[(](.*?)[\])]", name), *re.findall(r"(?:§|\bin )([^\])]*)", name)]
        words = re.findall(r"[^\s\[\](),/|'§]+", " ".join(qualifiers))
        return " ".join(word for word in dict.fromkeys(words) if not BRACKETED_WORD.fullmatch(word))


@dataclass(frozen=True)
class Vocabulary:
    """What the labels and titles of one kind of table may contain."""

    quantity: str  # For errors, as in "a longitudinal impedance".
    patterns: RolePatterns
    # For each role, a regular expression for the words and phrases of its labels, with phrases first.
    words: Mapping[Role | None, str]
    advice: str  # How the user identifies the columns.
    # Pairs of a regular expression and an error. No title and no used label may match, even with `columns`.
    unsupported: tuple[tuple[str, str], ...] = (LOGARITHMIC_SCALE,)

    def find_unknown_words(self, label: Label) -> str:
        """Return the words and symbols of `label` that are not known for its role, or ""."""
        words = self.words.get(label.find_role(self.patterns), SYNTAX)
        remainder = re.sub(rf"{WORD_EDGE}(?:{words}|{SYNTAX}){WORD_EDGE}\.?", " ", label.name)
        return " ".join(remainder.split())


def parse_label(text: str) -> Label:
    return Label(text, *extract_unit(text))
