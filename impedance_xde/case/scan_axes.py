"""The axes of a scan: each is one key, or a group of keys in `together` that change in step."""

from collections.abc import Mapping, Sequence

from .table import suggest_name

TOGETHER_KEY = "together"

type KeyGroup = tuple[str, ...]


def parse_key_groups(together: object, value_counts: Mapping[str, int]) -> list[KeyGroup]:
    """Return the validated groups of `together`. `value_counts` has the number of values of each key."""
    groups = [together] if together and _is_key_list(together) else together
    if not (isinstance(groups, list | tuple) and all(map(_is_key_list, groups))):
        raise ValueError(
            'together must be lists of scanned keys, as in [["beam.gamma", "beam.bunch_length"]] '
            f"(got {str(together)[:80]})"
        )
    key_groups = [tuple(key.strip().lower() for key in group) for group in groups]
    listed_keys: set[str] = set()
    for group in key_groups:
        if len(group) < 2:
            raise ValueError(f"together: each group needs at least 2 keys (got {list(group)})")
        for key in group:
            if key not in value_counts:
                hint = f"; {suggest_name(key, value_counts)}" if value_counts else ""
                raise ValueError(f'together: "{key}" has no values in [scan]{hint}')
            if key in listed_keys:
                raise ValueError(f'together: "{key}" is listed twice')
            listed_keys.add(key)
            if value_counts[key] != value_counts[group[0]]:
                raise ValueError(
                    f'together: "{group[0]}" and "{key}" need equal numbers of values '
                    f"(got {value_counts[group[0]]} and {value_counts[key]})"
                )
    return key_groups


def _is_key_list(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(key, str) for key in value)


def list_axes(keys: Sequence[str], groups: Sequence[KeyGroup]) -> list[KeyGroup]:
    """Return the keys of each axis. A group has the position of its earliest member in `keys`."""
    group_by_key = {key: group for group in groups for key in group}
    return list(dict.fromkeys(group_by_key.get(key, (key,)) for key in keys))
