"""How files were stored must not give their classes away."""

import numpy as np
import pytest
from conftest import tiny
from PIL import Image

from leakattrib import load
from leakattrib.data.levelling import Levelling
from leakattrib.data.operators import recompress
from leakattrib.testing import toy_images


def twins(count, seed):
    """Two generators that differ only in a faint tint."""
    images = toy_images("a", 2 * count, seed, side=256)[0]
    tinted = [(image * [1, 1, 0.88]).astype(np.uint8) for image in images[count:]]
    return [Image.fromarray(image) for image in images[:count] + tinted]


STORAGE = {
    "jpeg": (lambda image: recompress(image, "JPEG", 75), Levelling(quality=75)),
    "size": (lambda image: image.resize((128, 128), Image.Resampling.BICUBIC), Levelling(128)),
}


@pytest.mark.parametrize("kind", STORAGE)
def test_swapping_storage_between_classes_leaves_accuracy_intact(kind, tmp_path):
    store, recipe = STORAGE[kind]
    train, test, labels = twins(16, 0), twins(16, 1), ["plain"] * 16 + ["tinted"] * 16
    train, test = [*map(store, train[:16]), *train[16:]], [*test[:16], *map(store, test[16:])]

    fooled = tiny("tiles", effort="fast", level=False).fit(train, labels)
    assert fooled.score(test, labels) < 0.6

    model = tiny("tiles", effort="fast")
    model.fit(model.extract(train), labels).save(tmp_path / "model")
    model = load(tmp_path / "model", encoder=model.encoder)
    assert model.levelling_ == recipe and str(recipe) in repr(model.summary())
    assert model.score(test, labels) > 0.9
    assert not model.attribute(test).note.str.contains("outside the sizes").any()


def test_a_thumbnail_class_is_marked_and_levels_nothing():
    images, labels = map(list.__add__, toy_images("ab", 8, side=400), toy_images("c", 8))
    model = tiny("tiles", effort="fast").fit(images, labels)
    assert not model.levelling_ and "Only c was learned at 128 px" in repr(model.summary())
    notes = model.attribute([images[0], images[-1]]).note
    assert notes.str.contains("only this class was learned at 128 px").tolist() == [False, True]


def test_an_enrolment_that_was_stored_otherwise_is_marked(known):
    model = tiny("univfd").fit(known)
    rough = [recompress(Image.fromarray(image), "JPEG", 60) for image in toy_images("z", 6)[0]]
    assert "JPEG quality 60" in repr(model.enroll("z", rough[:5]))
    assert "learned at JPEG quality 60" in model.attribute(rough[5]).note[0]
    assert not model.forget("z").enroll("z", toy_images("z", 5)[0]).storage_gap
