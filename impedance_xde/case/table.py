"""The frozen base class of the tables of a case, name matching, and one-line validation errors."""

import difflib
from collections.abc import Iterable

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

Keys = dict[str, object]  # A table as the user gave it.

TYPE_DESCRIPTIONS = {  # By Pydantic's error type.
    "tuple_type": "a list, such as [x, y]",
    "path_type": "a file name",
    "bool_type": "true or false",
    "string_type": "text in quotes",
    "dict_type": "a table",
    "invalid-json-value": "a number, text, a list or a table",
    **dict.fromkeys(["int_type", "int_parsing", "int_from_float"], "a whole number"),
    "int_parsing_size": "a whole number of at most 18 digits",
    **dict.fromkeys(["float_type", "float_parsing", "finite_number"], "a finite number"),
}
LENGTH_LIMITS = {  # The comparison, the name of the limit in the error's context, and what is counted.
    "too_short": ("at least", "min_length", "value"),
    "too_long": ("at most", "max_length", "value"),
    "string_too_short": ("at least", "min_length", "character"),
    "string_too_long": ("at most", "max_length", "character"),
}
MAX_QUOTED_LENGTH = 40
BOUND_COMPARISONS = {
    "greater_than": "above",
    "greater_than_equal": "at least",
    "less_than": "below",
    "less_than_equal": "at most",
}


class CaseTable(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, ser_json_inf_nan="strings")

    @model_validator(mode="before")
    @classmethod
    def _normalize_keys(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        keys = {str(key).strip().lower(): value for key, value in data.items() if value is not None}
        if len(keys) < sum(value is not None for value in data.values()):
            raise ValueError("a key is given twice, in different letter case")
        keys = cls.regroup_keys(keys)
        for key in keys:
            if key not in cls.model_fields:
                raise ValueError(f'unknown key "{key}"; {suggest_name(key, cls.model_fields)}')
        return cls.preprocess_keys(keys)

    @classmethod
    def regroup_keys(cls, keys: Keys) -> Keys:
        """Move some `keys` into nested tables. This hook runs before unknown keys are rejected."""
        return keys

    @classmethod
    def preprocess_keys(cls, keys: Keys) -> Keys:
        """Return `keys` with defaults added or files read. This hook runs before the values are validated."""
        return keys

    def merge_keys(self, keys: Keys) -> Keys:
        """Return the keys that were set explicitly, updated with `keys`."""
        return self.model_dump(exclude_unset=True) | keys

    def require_exactly_one(self, *keys: str) -> None:
        if sum(getattr(self, key) is not None for key in keys) != 1:
            raise ValueError(f"give exactly one of {', '.join(keys)}")

    def validate_key_usage(
        self, subject: str, keys: Iterable[str], required: Iterable[str], optional: Iterable[str] = ()
    ) -> None:
        """Of `keys`, all `required` ones must be set, and no others but `optional` ones.

        `subject` describes the table in error messages.
        """
        for key in keys:
            if getattr(self, key) is not None and key not in (*required, *optional):
                allowed = ", ".join([*required, *optional]) or "no size"
                raise ValueError(f"{key} does not apply to {subject}, which takes {allowed}")
        for key in required:
            if getattr(self, key) is None:
                raise ValueError(f"{subject} needs {key}")


def find_similar_name(name: str, candidates: Iterable[str]) -> str | None:
    """Return the member of `candidates` that is most similar to `name`, or None if none is similar."""
    return next(iter(difflib.get_close_matches(name, list(candidates), 1)), None)


def suggest_name(name: str, candidates: Iterable[str]) -> str:
    """Return the hint for the unknown `name`: the most similar of `candidates`, or else all of them."""
    candidates = list(candidates)
    similar_name = find_similar_name(name, candidates)
    return f'did you mean "{similar_name}"?' if similar_name else f"choose from {', '.join(candidates)}"


def format_validation_error(error: ValidationError) -> str:
    """Return one line that names the key, the value and the limit of the first failure in `error`."""
    details = error.errors()[0]
    location = list(details["loc"])
    # A final index is dropped, because a single value is accepted as a list.
    while location and isinstance(location[-1], int):
        location.pop()
    key = ".".join(map(str, location))
    problem = _describe_failure(details)
    return f"{key}: {problem}" if key else problem


def _describe_failure(details: ErrorDetails) -> str:
    error_type, value, context = details["type"], details["input"], details.get("ctx", {})
    received = f"(got {str(value)[:MAX_QUOTED_LENGTH]})"
    if error_type == "value_error":
        return str(context["error"])
    if error_type == "missing":
        return "is missing" if isinstance(details["loc"][-1], str) else f"needs two values, [x, y] {received}"
    if error_type in TYPE_DESCRIPTIONS:
        return f"must be {TYPE_DESCRIPTIONS[error_type]} {received}"
    if error_type in BOUND_COMPARISONS:
        (bound,) = context.values()
        limit = f"{bound:,.0f}" if float(bound).is_integer() and abs(bound) < 1e10 else f"{bound:g}"
        return f"must be {BOUND_COMPARISONS[error_type]} {limit} {received}"
    if error_type in LENGTH_LIMITS:
        comparison, limit_name, noun = LENGTH_LIMITS[error_type]
        length = context[limit_name]
        return f"must have {comparison} {length:,} {noun}{'s' * (length != 1)} (got {len(value):,})"
    if error_type in ("model_type", "is_instance_of"):
        return f"must be a table {received}"
    return f"is not valid {received}"


def normalize_name(name: object) -> str:
    """Return `name` in lowercase, with hyphens for underscores and spaces, for comparison."""
    return str(name).strip().lower().replace("_", "-").replace(" ", "-")


def match_name(value: object, names: Iterable[str], aliases: dict[str, str] | None = None) -> str:
    """Return the member of `names` that `value` or its alias spells, in any letter case and with - or _."""
    names = [str(name) for name in names]
    canonical_names = {name.replace("_", "-"): name for name in names} | (aliases or {})
    normalized = normalize_name(value)
    if normalized not in canonical_names:
        raise ValueError(
            f'unknown choice "{str(value)[:MAX_QUOTED_LENGTH]}"; {suggest_name(normalized, names)}'
        )
    return canonical_names[normalized]


def build_name_validator(*names: str, aliases: dict[str, str] | None = None) -> BeforeValidator:
    return BeforeValidator(lambda value: match_name(value, names, aliases))


def _convert_to_list(value: object) -> list[object]:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return list(value) if isinstance(value, list | tuple | range) else [value]


ONE_OR_MANY = BeforeValidator(_convert_to_list)
ONE_OR_PAIR = BeforeValidator(
    lambda value: _convert_to_list(value) * (2 if len(_convert_to_list(value)) == 1 else 1)
)
