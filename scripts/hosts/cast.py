"""What each host looks like. Colours are sRGB, and lengths are millimetres."""

import dataclasses


@dataclasses.dataclass(frozen=True, kw_only=True)
class Host:
    targets: dict[str, float]  # MakeHuman's modelling targets. A `?` stands for both sides.
    scale: float
    # The edges of the lids above the pupil, from the inner corner (0) to the outer one (1).
    upper_lid: dict[float, float]
    lower_lid: dict[float, float]
    skin: str
    lips: str
    iris: str
    hair: str
    make_up: float
    stubble: float
    brow: dict[float, tuple[float, float]]  # Its height and thickness, outward from the nose.
    lash_length: float
    hairstyle: str
    build: float  # Scales the width and depth of the body below the neck.
    neckline: float  # How far below the eyes the shirt begins.
    jacket: str
    shirt: str
    tie: str | None  # Without one, the host wears a plain top and a skirt.


WOMAN = Host(
    targets={
        "macrodetails/asian-female-young": 0.85,
        "macrodetails/caucasian-female-young": 0.15,
        "macrodetails/universal-female-young-averagemuscle-minweight": 0.45,
        "macrodetails/proportions/female-young-averagemuscle-averageweight-idealproportions": 0.6,
        "torso/measure-shoulder-dist-decr": 0.5,
        "head/head-oval": 0.3,
        "head/head-age-decr": 0.3,
        "head/head-scale-horiz-decr": 0.2,
        "eyes/?-eye-scale-incr": 1.0,
        "eyes/?-eye-trans-out": 0.35,
        "eyes/?-eye-trans-down": 0.25,
        "eyes/?-eye-bag-decr": 0.3,
        "ears/?-ear-flap-decr": 0.8,
        "cheek/?-cheek-inner-incr": 0.2,
        "cheek/?-cheek-bones-decr": 0.45,
        "nose/nose-scale-horiz-decr": 0.2,
        "nose/nose-point-width-decr": 0.35,
        "nose/nose-point-up": 0.2,
        "nose/nose-scale-depth-incr": 0.15,
        "mouth/mouth-scale-horiz-incr": 0.45,
        "mouth/mouth-scale-vert-decr": 0.2,
        "mouth/mouth-scale-depth-decr": 0.2,
        "mouth/mouth-trans-up": 0.15,
        "mouth/mouth-angles-up": 0.35,
        "mouth/mouth-upperlip-height-decr": 0.2,
        "chin/chin-width-decr": 0.2,
        "chin/chin-bones-decr": 0.15,
        "chin/chin-height-decr": 0.25,
        "chin/chin-prominent-incr": 0.3,
        "neck/measure-neck-height-incr": 0.15,
        "neck/measure-neck-circ-decr": 0.2,
        "neck/neck-double-decr": 0.5,
    },
    scale=1.07,
    upper_lid={0.15: 1.9, 0.33: 4.4, 0.55: 5.1, 0.8: 3.8},
    lower_lid={0.2: -4.1, 0.5: -5.3, 0.8: -3.7},
    skin="#ecc4ac",
    lips="#d0736f",
    iris="#45281a",
    hair="#30221e",
    make_up=1,
    stubble=0,
    brow={13: (16.6, 4.2), 21: (18.4, 5), 32: (20, 4.7), 42: (19.8, 3.8), 54: (15, 1)},
    lash_length=6.5,
    hairstyle="bob",
    build=0.88,
    neckline=205,
    jacket="#b9504e",
    shirt="#f1ece6",
    tie=None,
)

MAN = Host(
    targets={
        "macrodetails/caucasian-male-young": 0.7,
        "macrodetails/african-male-young": 0.15,
        "macrodetails/asian-male-young": 0.15,
        "macrodetails/universal-male-young-averagemuscle-minweight": 0.3,
        "macrodetails/proportions/male-young-averagemuscle-averageweight-idealproportions": 0.3,
        "torso/measure-shoulder-dist-decr": 0.5,
        "head/head-age-decr": 0.3,
        "head/head-oval": 0.15,
        "chin/chin-bones-incr": 0.25,
        "head/head-fat-decr": 0.2,
        "eyes/?-eye-scale-incr": 0.45,
        "eyes/?-eye-trans-out": 0.35,
        "eyes/?-eye-bag-decr": 0.4,
        "mouth/mouth-lowerlip-volume-incr": 0.2,
        "ears/?-ear-flap-decr": 0.4,
        "ears/?-ear-scale-decr": 0.3,
        "ears/?-ear-shape-round": 0.5,
        "cheek/?-cheek-bones-incr": 0.25,
        "nose/nose-scale-vert-decr": 0.15,
        "nose/nose-point-width-decr": 0.25,
        "nose/nose-point-up": 0.15,
        "mouth/mouth-scale-horiz-incr": 0.3,
        "mouth/mouth-angles-up": 0.35,
        "chin/chin-prominent-incr": 0.25,
        "neck/measure-neck-circ-decr": 0.15,
        "neck/neck-double-decr": 0.7,
    },
    scale=1.0,
    upper_lid={0.15: 1.6, 0.33: 4, 0.55: 4.5, 0.8: 2.8},
    lower_lid={0.2: -4.0, 0.5: -5.2, 0.8: -4.2},
    skin="#d8ac92",
    lips="#bd7c73",
    iris="#4f3a22",
    hair="#35271f",
    make_up=0,
    stubble=1,
    brow={11: (13.6, 5.2), 20: (15.4, 6.6), 33: (16.8, 6.4), 45: (16.2, 5.2), 58: (11, 1.8)},
    lash_length=4,
    hairstyle="crop",
    build=0.94,
    neckline=195,
    jacket="#364568",
    shirt="#e8ecf2",
    tie="#84323e",
)

HOSTS = {"woman": WOMAN, "man": MAN}
