"""Cross-sections with materials, as the tables of a case."""

from typing import Any

import numpy as np

from impedance_xde.physics.components import MAIN_COMPONENTS

Tables = dict[str, Any]
COPPER = [{"conductivity": 5.8e7}]
STEEL = {"conductivity": 1.67e6}
JAW = [
    {"resistivity": 5.35e-8, "thickness": 5e-6},
    {"resistivity": 5e-6, "thickness": 0.025},
    {"resistivity": 7.2e-7},
]


def build_case_tables(
    chamber: Tables, gamma: float, start: float, stop: float, points: int = 200, **extra_keys: Any
) -> Tables:
    return extra_keys | {
        "chamber": chamber,
        "beam": {"profile": "point", "gamma": gamma},
        "frequency": {"start": start, "stop": stop, "points": points},
        "output": {"components": list(MAIN_COMPONENTS)},
    }


def build_shape_table(name: str, width: float, height: float, **extra_keys: Any) -> Tables:
    return {"shape": name, "width": width, "height": height} | extra_keys


def build_region_pair(width: float, height: float, y: float, **material: Any) -> list[Tables]:
    return [
        build_shape_table("rectangle", width, height, centre=[0, centre_y], **material)
        for centre_y in (y, -y)
    ]


def build_polygonal_ellipse(points: int) -> Tables:
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    vertices = np.column_stack([30 * np.cos(angles), 15 * np.sin(angles)]).round(6)
    chamber = {"shape": "polygon", "unit": "mm", "vertices": vertices.tolist()}
    return build_case_tables(chamber, 1000, 1e4, 1e9, wall={"layers": COPPER})


KICKER = build_case_tables(
    build_shape_table("rectangle", 0.147, 0.253),
    1000,
    1e6,
    8e8,
    regions=build_region_pair(0.147, 0.1, 0.0765, material="ferrite"),
)
THICK_ELLIPSE = build_case_tables(
    build_shape_table("ellipse", 0.018, 0.01), 100, 10, 1e7, wall={"layers": COPPER}
)
PLATES = build_case_tables({"shape": "plates", "height": 0.003}, 7461, 10, 1e12, 1000, wall={"layers": JAW})
WELD = build_shape_table(
    "rectangle", 0.01, 0.002, centre=[0.023, 0], layers=[STEEL | {"thickness": 1.075e-3}]
)

SECTIONS = {
    "thick copper ellipse": THICK_ELLIPSE,
    "thin ellipse, γ = 1.2": build_case_tables(
        build_shape_table("ellipse", 0.16, 0.06),
        1.2,
        1e3,
        3e8,
        wall={"layers": [{"conductivity": 7.9e5, "thickness": 4e-4}]},
    ),
    "ferrite kicker": KICKER,
    "coated ceramic": build_case_tables(
        build_shape_table("racetrack", 0.08, 0.03, corner_radius=0.015),
        5871,
        1e4,
        2e9,
        wall={
            "layers": [{"conductivity": 2.4e6, "thickness": 2e-6}, {"permittivity": 9.3, "thickness": 6e-3}]
        },
    ),
    "copper outline of 64 points": build_polygonal_ellipse(64),
    "copper outline of 360 points": build_polygonal_ellipse(360),
    "coated collimator": build_case_tables(
        build_shape_table("rectangle", 0.16, 0.12),
        7461,
        1e3,
        2e9,
        regions=build_region_pair(0.08, 0.025, 0.014, resistivity=5e-6)
        + build_region_pair(0.08, 5e-6, 1.5025e-3, resistivity=5.35e-8),
    ),
    "welded screen": build_case_tables(
        build_shape_table("rectellipse", 0.0464, 0.0368, ellipse_width=0.0464, ellipse_height=0.0464),
        479.6,
        100,
        4e8,
        wall={
            "layers": [{"conductivity": 4e9, "thickness": 75e-6}, STEEL | {"thickness": 1e-3}],
            "patches": [WELD],
        },
    ),
    "plates, 1,000 points": PLATES,
    "plates, with wakes": PLATES | {"wake": {"start": 1e-15, "stop": 1e-3, "points": 1000}},
}

# Seconds per frequency, measured once on a machine where `import deepxde` takes IMPORT_SECONDS.
IMPORT_SECONDS = 5.0
REFERENCE_TIMES = {
    "ferrite kicker, against BeamImpedance2DX": (KICKER, 3 * 0.052),
    "thick copper ellipse, against BeamImpedance2DX": (THICK_ELLIPSE, 3 * 0.059),
    "plates, against IW2D": (PLATES, 0.36),
    "round pipe, against IW2D": (PLATES | {"chamber": {"shape": "circle", "radius": 0.0015}}, 0.0024),
}

# For the network against boundary elements. Both also solve the exact wall, for `model_error`.
SURFACE_IMPEDANCES: dict[str, dict[str, Any]] = {
    "steel wake": {
        "chamber": {"shape": "rectangle", "width": "160 mm", "height": "120 mm"},
        "beam": {"profile": "point", "particle": "proton", "kinetic_energy": "70 MeV"},
        "wall": {"model": "surface-impedance", "layers": [{"conductivity": 1.4e6}]},
        "frequency": {"values": [1e6]},
        "wake": {"start": "1 ns", "stop": "1 us", "points": 400},
        "output": {"components": ["dipolar_y"]},
    },
    "slot between carbon jaws": {
        "chamber": {
            "shape": "polygon",
            "unit": "mm",
            "vertices": [
                [sign * x, sign * y]
                for sign in (1, -1)
                for x, y in [(3, 30), (50, 30), (50, 50), (-50, 50), (-50, 30), (-3, 30)]
            ],
        },
        "beam": {"profile": "uniform", "radius": "1 mm", "beta": 0.999999},
        "wall": {"model": "surface-impedance", "layers": [{"conductivity": 1e4}]},
        "frequency": {"values": [1.2e9]},
        "output": {"components": ["longitudinal", "dipolar_x", "dipolar_y"]},
    },
}
