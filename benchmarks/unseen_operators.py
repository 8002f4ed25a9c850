"""Post-processing that no method is fitted on."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageEnhance, ImageFilter


def noise(image: Image.Image, rng: Generator) -> Image.Image:
    """Gaussian noise with a sigma of 2 to 8 levels."""
    added = rng.uniform(2, 8) * rng.standard_normal((image.height, image.width, 3), np.float32)
    return Image.fromarray((np.asarray(image) + added).round().clip(0, 255).astype(np.uint8))


def sharpen(image: Image.Image, rng: Generator) -> Image.Image:
    """An unsharp mask of radius 1 to 2, at 50 to 150%."""
    return image.filter(ImageFilter.UnsharpMask(rng.uniform(1, 2), int(rng.integers(50, 151))))


def gamma(image: Image.Image, rng: Generator) -> Image.Image:
    """A gamma of 0.7 to 1.4."""
    power = rng.uniform(0.7, 1.4)
    return image.point(lambda level: round(255 * (level / 255) ** power))


def saturate(image: Image.Image, rng: Generator) -> Image.Image:
    """Saturation by 0.5 to 1.5."""
    return ImageEnhance.Color(image).enhance(rng.uniform(0.5, 1.5))


def stretch(image: Image.Image, rng: Generator) -> Image.Image:
    """The width alone by 0.75 to 1.33, with Lanczos."""
    width = round(image.width * rng.uniform(0.75, 1.33))
    return image.resize((width, image.height), Image.Resampling.LANCZOS)


def mirror(image: Image.Image, rng: Generator) -> Image.Image:
    """A horizontal flip."""
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)


UNSEEN = (noise, sharpen, gamma, saturate, stretch, mirror)
