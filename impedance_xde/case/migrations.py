"""Migration of the tables of an earlier case format to the current format."""

from .table import Keys, normalize_name


def migrate_wall(keys: Keys) -> Keys:
    """Format 1 has the model "form-factor", which is now solved exactly."""
    return keys | {"model": "exact"} if normalize_name(str(keys.get("model"))) == "form-factor" else keys
