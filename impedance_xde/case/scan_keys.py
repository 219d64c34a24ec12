"""Rejection of scan keys that have no effect. A stored result may have such keys, so `Case` accepts them."""

from collections.abc import Iterator, Mapping
from itertools import combinations

from ..devices.pipe.uniform_pipe import UniformPipe
from ..errors import InputError
from ..sampling.grid import Index
from ..study.study import Study
from .build import build_study
from .case import Case
from .pipe import Pipe
from .scan import is_reader_input, locate_file_contents, split_key
from .table import normalize_name, suggest_name


def validate_scan_keys(scan: Case, cases: Mapping[Index, Case], studies: Mapping[Index, Study]) -> None:
    """Raise `InputError` if a key of `scan` has no effect on `cases`, which are its combinations."""
    axis_by_key = {key: axis for axis, keys in enumerate(scan.scan_axes) for key in keys}
    for earlier, later in combinations(scan.scan_values, 2):
        if axis_by_key[earlier] == axis_by_key[later] and is_reader_input(later):
            continue  # A file and its options are read together, and store the same contents.
        if f"{_get_stored_key(earlier)}.".startswith(f"{_get_stored_key(later)}."):
            raise InputError(f'scan: "{earlier}" has no effect, because "{later}" replaces its value')
    for key, axis in axis_by_key.items():
        table_name, *segments = split_key(key, {"materials": scan.materials})
        if table_name == "materials" and segments:
            _validate_material_use(key, segments[0], cases)
        if _is_ineffective(scan, cases, studies, key, axis):
            raise InputError(
                f'scan: "{key}" has no effect: its {len(scan.scan_values[key])} values all give the '
                "same problem, because the case overrides or does not use that key"
            )


def _get_stored_key(key: str) -> str:
    parent, names = locate_file_contents(key)
    return f"{parent}.{names[0]}".lstrip(".")


def _validate_material_use(key: str, name: str, cases: Mapping[Index, Case]) -> None:
    used_names: set[str] = set()
    for case in cases.values():
        used_names.update(
            _find_material_names(case.model_dump(include={"materials", "elements", *Pipe._fields}))
        )
        if normalize_name(name) in map(normalize_name, used_names):
            return
    hint = f"; {suggest_name(name, sorted(used_names))}" if used_names else ""
    raise InputError(f'scan: "{key}" has no effect, because no layer or region has material = "{name}"{hint}')


def _find_material_names(data: object) -> Iterator[str]:
    """Yield the value of every `material` key in the nested tables `data`."""
    if isinstance(data, dict):
        if isinstance(name := data.get("material"), str):
            yield name
        data = list(data.values())
    if isinstance(data, list | tuple):
        for item in data:
            yield from _find_material_names(item)


def _is_ineffective(
    scan: Case, cases: Mapping[Index, Case], studies: Mapping[Index, Study], key: str, axis: int
) -> bool:
    """Return whether resetting `key`, of `axis`, to its first value changes some case but no problem."""
    has_distinct_values = False
    for index, case in cases.items():
        if index[axis] == 0:
            continue
        if scan.scan_axes[axis] == (key,):
            reference_index = (*index[:axis], 0, *index[axis + 1 :])
            reference, reference_study = cases[reference_index], studies[reference_index]
        else:
            try:
                reference = scan.with_scan_values(scan.get_value_indices(index) | {key: 0})
                reference_study = build_study(reference)
            except InputError:  # The other keys of the group are valid only if `key` changes with them.
                return False
        if case.model_dump() == reference.model_dump():
            continue
        has_distinct_values = True
        if _describe_problem(case, studies[index]) != _describe_problem(reference, reference_study):
            return False
    return has_distinct_values


def _describe_problem(case: Case, study: Study) -> list[object]:
    """Return what determines the result of `case`, with its materials, pipes and fill resolved in `study`.

    A scan has no field maps, so `beam.charge` scales only the energy change of a potential.
    """
    pipes = [
        (
            pipe.section.fingerprint,
            pipe.wall_distance,
            [layer.material.name for stack in pipe.section.stacks for layer in stack],
            [region.material.name for region in pipe.section.regions],
            None if pipe.section.is_perfect else pipe.requested_wall_model,
            placement.length,
        )
        for placement in study.placements
        if isinstance(placement.device, UniformPipe) and (pipe := placement.device.model)
    ]
    settings = case.model_dump(exclude={"materials", "elements", "fill", "beam", *Pipe._fields})
    beam = case.beam.model_dump(exclude={"charge", "particle"})
    beam["energy_per_potential"] = case.wake and case.beam.bunch_length and case.beam.energy_per_potential
    entries = [entry.model_dump(exclude=set(Pipe._fields)) for entry in case.elements]
    return [pipes, study.request.fill, settings, beam, case.beam.beta_gammas.tolist(), entries]
