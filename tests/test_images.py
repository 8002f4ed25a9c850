"""Image files as cameras, editors and broken downloads leave them."""

import io
import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from conftest import tiny
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms, ImageFile
from skimage import data

from leakattrib import InputError, audit
from leakattrib.data.images import read_image
from leakattrib.testing import toy_images

PHOTO = Image.fromarray(data.chelsea()[20:211, 100:357])
GREY, PALETTE = PHOTO.convert("L"), PHOTO.quantize(200)
DEEP = np.asarray(GREY).astype(np.uint16) * 257


def encoded(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def turned(orientation):
    (exif := Image.Exif())[0x0112] = orientation
    return exif


def png_chunk(name, content):
    body = name + content
    return struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))


def raw_png(width, height, depth, colour, rows):
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0)
    parts = {b"IHDR": header, b"IDAT": zlib.compress(rows), b"IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*part) for part in parts.items())


def deep_colour_png(image):
    rows = (np.asarray(image).astype(np.uint16) * 257).astype(">u2")
    return raw_png(*image.size, 16, 2, b"".join(b"\0" + row.tobytes() for row in rows))


def with_chunk(chunk):
    content = encoded(PHOTO, "PNG")
    return content[:33] + chunk + content[33:]


LONG = zlib.compress(bytes(3_000_000))
SECOND = {"save_all": True, "append_images": [PHOTO.rotate(180)]}
LOSSLESS = {
    "a.png": (PHOTO, encoded(PHOTO, "PNG")),
    "alpha.png": (PHOTO, encoded(PHOTO.convert("RGBA"), "PNG")),
    "16-bit.png": (PHOTO, deep_colour_png(PHOTO)),
    "animated.png": (PHOTO, encoded(PHOTO, "PNG", **SECOND)),
    "long-text.png": (PHOTO, with_chunk(png_chunk(b"zTXt", b"workflow\0\0" + LONG))),
    "large-profile.png": (PHOTO, with_chunk(png_chunk(b"iCCP", b"p\0\0" + LONG))),
    "side-checksum.png": (PHOTO, with_chunk(png_chunk(b"tEXt", b"a\0b")[:-1] + b"?")),
    "a.ppm": (PHOTO, encoded(PHOTO, "PPM")),
    "a.tga": (PHOTO, encoded(PHOTO, "TGA")),
    "a.webp": (PHOTO, encoded(PHOTO, "WEBP", lossless=True)),
    "pages.tif": (PHOTO, encoded(PHOTO, "TIFF", compression="tiff_lzw", **SECOND)),
    "cmyk.tif": (PHOTO, encoded(PHOTO.convert("CMYK"), "TIFF")),
    "UPPER.BMP": (PHOTO, encoded(PHOTO, "BMP")),
    "a.heic": (PHOTO, encoded(PHOTO, "HEIF", quality=-1, chroma=444, matrix_coefficients=0)),
    "really-png.jpg": (PHOTO, encoded(PHOTO, "PNG")),
    "download.bin": (PHOTO, encoded(PHOTO, "PNG")),
    "no extension": (PHOTO, encoded(PHOTO, "PNG")),
    "grey.png": (GREY, encoded(GREY, "PNG")),
    "grey-alpha.png": (GREY, encoded(GREY.convert("LA"), "PNG")),
    "grey-16.png": (GREY, encoded(Image.fromarray(DEEP), "PNG")),
    "grey-16.tif": (GREY, encoded(Image.fromarray(DEEP.astype(">u2")), "TIFF")),
    "palette.png": (PALETTE, encoded(PALETTE, "PNG")),
    "palette.gif": (PALETTE, encoded(PALETTE, "GIF", **SECOND)),
}
LOSSY = {
    "a.jpg": encoded(PHOTO, "JPEG", quality=95),
    "progressive.JPEG": encoded(PHOTO, "JPEG", quality=95, progressive=True),
    "cmyk.jpg": encoded(PHOTO.convert("CMYK"), "JPEG", quality=95),
    "phone.jpg": encoded(PHOTO, "MPO", quality=95, **SECOND),
    "motion-photo.jpg": encoded(PHOTO, "JPEG", quality=95) + b"\0\0\0\x18ftypmp42" * 99,
    "padded.jpg": encoded(PHOTO, "JPEG", quality=95)[:-2] + b"\0" * 9 + b"\xff\xd9",
    "broken-exif.jpg": encoded(PHOTO, "JPEG", quality=95, exif=b"Exif\0\0II*\0\x08\0\0\0\xff"),
    "foreign-exif.png": encoded(PHOTO, "PNG", exif=b"Exif\0\0not TIFF at all"),
    "lossy.webp": encoded(PHOTO, "WEBP", quality=95),
    "a.avif": encoded(PHOTO, "AVIF", quality=95, speed=10),
    "lossy.HEIC": encoded(PHOTO, "HEIF", quality=90),
}


@pytest.fixture(scope="module")
def model():
    return tiny("tiles", cache=False).fit(*toy_images("abc", 8))


def written(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


def test_the_same_pixels_get_the_same_verdict_in_any_lossless_container(model, tmp_path):
    verdicts = model.attribute(written(tmp_path, {k: v[1] for k, v in LOSSLESS.items()}))
    expected = model.attribute([LOSSLESS[name][0] for name in sorted(LOSSLESS)])
    assert verdicts.nearest.notna().all()
    assert (
        verdicts.iloc[:, 2:].drop(columns="note").equals(expected.iloc[:, 2:].drop(columns="note"))
    )
    several = [Path(path).name for path in verdicts.path[verdicts.note != expected.note]]
    assert several == ["animated.png", "pages.tif", "palette.gif"]
    assert verdicts.note.str.contains("first of several frames").sum() == 3


def profile(primaries):
    """Pillow's sRGB profile with its red, green and blue taken in another order."""
    content = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    names = dict(zip([b"rXYZ", b"gXYZ", b"bXYZ"], primaries, strict=True))
    return re.sub(b"[rgb]XYZ", lambda found: names[found[0]], content, count=3)


def test_a_colour_profile_is_applied_unless_it_changes_nothing():
    stored, turned = Image.merge("RGB", PHOTO.split()[::-1]), profile([b"bXYZ", b"gXYZ", b"rXYZ"])
    for image, kind in [(stored, "PNG"), (stored, "TIFF"), (stored.convert("RGBA"), "PNG")]:
        seen = read_image(io.BytesIO(encoded(image, kind, icc_profile=turned)))
        assert np.abs(np.subtract(seen, PHOTO, dtype=int)).max() <= 1
    for harmless in [profile([b"rXYZ", b"gXYZ", b"bXYZ"]), b"broken"]:
        assert read_image(io.BytesIO(encoded(PHOTO, "PNG", icc_profile=harmless))) == PHOTO


@pytest.mark.filterwarnings("ignore:.*EXIF")
def test_lossy_files_show_their_first_picture_and_can_be_audited(tmp_path):
    paths = sorted(written(tmp_path, LOSSY).iterdir())
    for path in paths:
        assert np.abs(np.subtract(read_image(path), PHOTO, dtype=int)).mean() < 3, path.name
    assert len(audit(paths, ["a"] * len(paths)).images) == len(paths)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_every_orientation_comes_upright(kind):
    pixels = np.asarray(PHOTO)[::3, ::3]
    flips = [pixels, pixels[:, ::-1], pixels[::-1, ::-1], pixels[::-1]]
    for orientation, stored in enumerate([*flips, *(own.swapaxes(0, 1) for own in flips)], 1):
        exif = turned(orientation).tobytes()
        content = (
            encoded(Image.fromarray(stored), kind, quality=95, exif=exif)
            if kind != "TIFF"
            else encoded(Image.fromarray(stored), kind, exif=exif)
        )
        found = read_image(io.BytesIO(content))
        assert np.abs(np.subtract(found, pixels, dtype=int)).mean() < 5, orientation


def test_a_flaw_in_other_metadata_does_not_hide_the_orientation():
    # The resolution is stored as text, which Pillow can read and cannot write back.
    tags = struct.pack("<HHIHH", 0x0112, 3, 1, 3, 0) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + tags + bytes(4)
    assert_array_equal(read_image(io.BytesIO(encoded(PHOTO.rotate(180), "PNG", exif=exif))), PHOTO)


def test_colours_under_transparency_change_no_score(model):
    pixels = np.dstack([toy_images("a", 1, 1)[0][0], np.full((128, 128), 255, np.uint8)])
    pixels[:40, :, 3] = 0
    other = pixels.copy()
    other[:40, :, :3] = 0
    files = [
        Image.open(io.BytesIO(encoded(Image.fromarray(own), "PNG"))) for own in (pixels, other)
    ]
    assert_array_equal(*map(model.raw_scores, files))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("lenient", [False, True])
def test_a_cut_file_is_refused_or_whole(lenient, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient)
    for name, content in ({k: v[1] for k, v in LOSSLESS.items()} | LOSSY).items():
        whole, refused = np.asarray(read_image(io.BytesIO(content))), 0
        for length in np.linspace(0, len(content) - 1, 9).astype(int):
            try:  # a cut in a later picture or in a trailer loses nothing
                assert_array_equal(read_image(io.BytesIO(content[:length])), whole, name)
            except InputError:
                refused += 1
        assert refused >= 4, name
    assert ImageFile.LOAD_TRUNCATED_IMAGES is lenient


@pytest.mark.parametrize("name", ["a.jpg", "progressive.JPEG", "cmyk.jpg"])
@pytest.mark.parametrize("tail", [b"\xff\xd9", bytes(200_000)], ids=["end marker", "zeros"])
def test_a_recovered_jpeg_is_not_half_read(name, tail):
    with pytest.raises(InputError, match="truncated"):
        read_image(io.BytesIO(LOSSY[name][: len(LOSSY[name]) * 2 // 3] + tail))


def test_any_size_from_128_px_is_judged(model):
    [tile], _ = toy_images("b", 1, seed=1, side=1024)
    sizes = [(128, 128), (129, 1001), (223, 225), (130, 30_000), (127, 500), (1, 1)]
    images = [np.tile(tile[:height], (1, 30, 1))[:, :width] for height, width in sizes]
    verdicts = model.attribute(images)
    assert verdicts.nearest[:4].tolist() == ["b"] * 4
    assert verdicts.verdict[4:].tolist() == ["undetermined"] * 2
    assert verdicts.note[4] == "too small: 500x127 px, and 128 px a side are needed"


@pytest.mark.slow
@pytest.mark.parametrize("side", [7168, 13_824], ids=["51 megapixels", "191 megapixels"])
def test_a_huge_photograph_is_judged(model, side, tmp_path):
    [tile], _ = toy_images("b", 1, seed=1, side=512)
    Image.fromarray(np.tile(tile, (side // 512, side // 512, 1))).save(tmp_path / "huge.jpg")
    verdict = model.attribute(tmp_path).iloc[0]
    assert verdict.nearest == "b" and f"{side} px is outside the sizes fitted" in verdict.note


UNDER_A_CAP = """
import resource, sys
from leakattrib.data.traits import describe
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**27,) * 2)
for path in sys.argv[1:]:
    print(describe(path).error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Needs a cap on memory.")
def test_past_200_megapixels_nothing_is_decoded(tmp_path):
    jpeg = LOSSY["a.jpg"].replace(struct.pack(">HH", 191, 257), struct.pack(">HH", 15_000, 15_000))
    bmp = bytearray(LOSSLESS["UPPER.BMP"][1])
    bmp[18:26] = struct.pack("<ii", 60_000, 60_000)
    files = {"a.png": raw_png(20_000, 10_001, 1, 0, bytes(2501 * 10_001)), "b.jpg": jpeg}
    files |= {"c.bmp": bmp, "within.png": raw_png(20_000, 10_000, 1, 0, bytes(2501 * 10_000))}
    paths = sorted(written(tmp_path, files).iterdir())
    said = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, *paths], capture_output=True, text=True
    )
    expected = ["too large: the limit is 200 megapixels"] * 3 + ["too large for the free memory"]
    assert said.stdout.splitlines() == expected, said.stderr
