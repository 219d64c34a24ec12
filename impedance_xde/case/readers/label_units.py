"""The units in column labels and titles, such as `kOhm/m`, `V/A`, `Ohm mm^-1` or `1e9 Hz`."""

import math
import re
import unicodedata
from dataclasses import dataclass
from enum import StrEnum

from ..units import get_unit_size_in_si


class UnitKind(StrEnum):
    FREQUENCY = "frequency"
    IMPEDANCE = "impedance"
    IMPEDANCE_PER_LENGTH = "impedance per length"
    ANGLE = "angle"
    CONDUCTIVITY = "conductivity"


UNIT_PLACEHOLDER = "§"
MILLI_OVER_MEGA = 1e-9
PREFIX_WORDS = {"milli": "m", "kilo": "k", "kil": "k", "mega": "M", "meg": "M", "giga": "G", "tera": "T"}
UNIT = re.compile(
    r"(?i)(?:(?:^|(?<=[\[(/])|(?<=/ )|(?<=\bin )|(?<=\bunits of ))"
    r"(?:1e|10 ?\^)(?P<exponent>[-+]?\d\d?) ?[*×·]? ?)?"
    # The t of `R_t_Ohm` means transverse, so only a frequency takes that prefix.
    rf"(?<![^\W\d])(?:(?P<prefix>{'|'.join(PREFIX_WORDS)}|[μumkg]|t(?= ?(?:hz|rad)))[ -]?)?"
    r"(?:(?P<hertz>hz|hertz)|(?P<angular>rad ?/ ?s(?:ec)?|rad[ .*·]?s ?\^?-1)|(?P<siemens>s ?/ ?m)"
    r"|(?P<ohm>ohms?|v ?/ ?a)"
    r"(?: ?(?:/|per) ?(?P<length>[cmμu]?m|met(?:er|re))| ?[.*·]? ?(?P<inverse_length>[cmμu]?m) ?\^?-1)?"
    r"|(?P<degree>deg(?:ree)?s?|°)|(?P<radian>rad(?:ian)?s?))(?![\w^])"
)
SUPERSCRIPT = re.compile(r"[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
# Regular expressions and their replacements, in order of application.
SUBSTITUTIONS = {
    r"\$|\\(?:mathrm|text|rm|left|right)|[{}]|\^(?=\W*(?:\\prime|'))": "",
    r"−": "-",
    r"\\cdot|⋅": "·",
    r"(?<=_)mhz\b": "MHz",  # A lower-case identifier has no other spelling of megahertz.
    r"(?<=\w)(?=k(?:Ohm|Ω|Hz))|(?<=Z)(?=[mM](?:Ohm|Ω))": " ",  # As in ReZkOhm.
    r"Ω|(?<=.)\\?Omega": " Ohm",
    r"ω": " omega",
    r"\\prime|[′’]": "'",
    r'["”]': "''",
    r"[\\_]": " ",
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])": " ",  # Camel case.
    r"\s+": " ",
}


@dataclass(frozen=True)
class Unit:
    text: str
    kind: UnitKind
    size: float  # In Hz, Ω, Ω/m, radians or S/m.
    is_ambiguous: bool = False  # Whether its prefix may be milli or mega. `size` is then that of mega.

    def agrees_with(self, other: Unit) -> bool:
        """Return whether this unit can be the unambiguous unit `other`."""
        sizes = (self.size, self.size * MILLI_OVER_MEGA) if self.is_ambiguous else (self.size,)
        return self.kind is other.kind and any(math.isclose(size, other.size) for size in sizes)


def normalize_text(text: str) -> str:
    """Replace the LaTeX and Unicode symbols in `text` by words, and separate the words of identifiers."""
    text = unicodedata.normalize("NFKC", SUPERSCRIPT.sub(r"^\g<0>", text))
    for pattern, replacement in SUBSTITUTIONS.items():
        text = re.sub(pattern, replacement, text)
    return text.strip()


def extract_unit(text: str) -> tuple[str, Unit | None]:
    """Return `text` normalized, in lower case and with a placeholder for its first unit, and that unit."""
    text = normalize_text(text)
    match = UNIT.search(text)
    return UNIT.sub(UNIT_PLACEHOLDER, text, count=1).lower(), _build_unit(match) if match else None


def mask_units(text: str) -> str:
    """Return `text` normalized, in lower case and with a placeholder for each unit."""
    return UNIT.sub(UNIT_PLACEHOLDER, normalize_text(text)).lower()


def parse_unit(text: str) -> Unit | None:
    """Return the unit that is the whole of `text`, or None."""
    match = UNIT.fullmatch(normalize_text(text))
    return _build_unit(match) if match else None


def find_units_in_title(title: str) -> list[Unit]:
    """Return the units that `title` states, without those of quantities such as "400 MHz" or "(1e9 Hz)"."""
    text = normalize_text(title)
    return [
        _build_unit(match)
        for match in UNIT.finditer(text)
        if not re.search(r"(?:\d|^|\()\s*$" if match["exponent"] else r"\d\s*$", text[: match.start()])
    ]


def _build_unit(match: re.Match[str]) -> Unit:
    """Convert a `match` of `UNIT`."""
    prefix = match["prefix"] or ""
    is_ambiguous = (prefix == "m" and bool(match["hertz"] or match["ohm"] in ("ohm", "ohms"))) or (
        prefix == "M" and match["ohm"] in ("OHM", "OHMS")
    )
    prefix = PREFIX_WORDS.get(prefix.lower(), prefix)
    factor = get_unit_size_in_si("MHz" if is_ambiguous else f"{prefix}Hz", "frequency")
    if match["exponent"]:
        factor *= 10.0 ** int(match["exponent"])
        prefix = f"1e{match['exponent']} {prefix}"
    if match["hertz"]:
        symbol, kind, size = "Hz", UnitKind.FREQUENCY, 1.0
    elif match["angular"]:
        symbol, kind, size = "rad/s", UnitKind.FREQUENCY, 1 / math.tau
    elif match["siemens"]:
        symbol, kind, size = "S/m", UnitKind.CONDUCTIVITY, 1.0
    elif length := match["length"] or match["inverse_length"]:
        size = 1 / get_unit_size_in_si(length.lower(), "length")
        symbol, kind = f"Ohm/{length}", UnitKind.IMPEDANCE_PER_LENGTH
    elif match["ohm"]:
        symbol, kind, size = "Ohm", UnitKind.IMPEDANCE, 1.0
    elif match["degree"]:
        symbol, kind, size = "deg", UnitKind.ANGLE, math.pi / 180
    else:
        symbol, kind, size = "rad", UnitKind.ANGLE, 1.0
    text = match[0].replace(" ", "") if is_ambiguous else prefix + symbol
    return Unit(text, kind, factor * size, is_ambiguous)
