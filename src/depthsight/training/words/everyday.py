"""Common things of homes, offices, shops and workshops, which compete with a user's names."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from depthsight.naming.search import EVERYDAY
from depthsight.naming.siglip import Siglip

_GROUPS = (
    "wall, floor, ceiling, door, door frame, door handle, window, window sill, blinds, curtain, "
    "stairs, railing, pillar, pipe, air vent, radiator, fireplace, light switch, power outlet, "
    "ceiling light, tiles, carpet, mat, countertop, sink, tap, toilet, bathtub, shower, mirror, "
    "sign, smoke detector, fire extinguisher, partition, shadow",
    "chair, office chair, armchair, sofa, stool, bench, table, desk, bedside table, bed, crib, "
    "cabinet, cupboard door, wardrobe, chest of drawers, shelf, bookcase, rack, table leg, lamp, "
    "chandelier, pillow, blanket, towel, tablecloth, picture, poster, whiteboard, notice board, "
    "clock, vase, candle, figurine, potted plant, flowers, flower pot",
    "refrigerator, oven, stove, microwave, dishwasher, washing machine, toaster, kettle, blender, "
    "coffee maker, vacuum cleaner, iron, fan, heater, television, monitor, laptop, "
    "desktop computer, keyboard, computer mouse, printer, telephone, smartphone, tablet, "
    "remote control, loudspeaker, headphones, camera, router, game controller, charger, cable, "
    "battery, circuit board, machine, robot",
    "cup, drinking glass, bottle, can, jar, bowl, plate, pot, pan, lid, jug, tray, fork, knife, "
    "spoon, kitchen utensil, dish rack, napkin, sponge, food container, milk carton, cereal box, "
    "snack packet, bread, cake, apple, banana, orange, fruit, vegetable, meat, egg, sweets",
    "box, cardboard box, parcel, crate, storage bin, basket, bucket, trash can, bag, plastic bag, "
    "backpack, handbag, suitcase, pallet, barrel, sack, tube, spray bottle, detergent, shampoo, "
    "soap, toothbrush, toilet paper, tissues, hair brush, cosmetics, medicine",
    "book, stack of books, magazine, sheet of paper, notebook, binder, envelope, label, pen, "
    "scissors, stapler, roll of tape, calculator, key, wallet, glasses, watch, umbrella",
    "clothes, shirt, jacket, trousers, shoe, sock, hat, glove, helmet, coat hanger, cloth, person, "
    "hand, face, leg, dog, cat, bird, toy, teddy bear, doll, ball, building block, board game, "
    "guitar, piano, drum, exercise equipment",
    "hammer, screwdriver, wrench, pliers, drill, saw, brush, screw, metal part, plastic part, "
    "wooden board, brick, rope, hose, toolbox, ladder, broom, trolley, forklift, wheel, bicycle, "
    "wheelchair, pushchair, car, traffic cone, tripod, tree, stone",
)
EVERYDAY_NAMES = tuple(name for group in _GROUPS for name in group.split(", "))


def save_everyday(folder: Path) -> None:
    """Write their embeddings, which would otherwise cost each user half a minute."""
    embeddings = Siglip().embed_texts(EVERYDAY_NAMES)
    save_file({"embeddings": embeddings.astype(np.float16)}, folder / EVERYDAY.name)
