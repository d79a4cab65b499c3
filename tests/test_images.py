"""Image files of every depth, at training and at predict time."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from samples import notes, prepared

from dbn.data.encoding.arrays import ArrayEncoder
from dbn.data.readers.base import Source
from dbn.data.readers.source import read_inputs, read_source
from dbn.errors import DBNError

RAMP = np.linspace(0, 1, 24 * 24).reshape(24, 24)
INK = (np.random.default_rng(0).random((20, 5, 4)) < 0.3) * np.linspace(0.92, 1, 4)
COLOUR = np.random.default_rng(0).integers(4096, size=(5, 4, 3)).astype(np.uint16)
OPAQUE = np.full((5, 4), 65535, np.uint16)


def ramp(low, high, kind):
    return (low + (high - low) * RAMP).astype(kind)


def save(path, values, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(values).save(path, **options)
    return path


def save_tiff(path, values, packed=False, zero_is_white=False, planes=False):
    """Pillow writes few of the layouts that it reads."""
    order, channels = values.dtype.str[0], np.atleast_3d(values).shape[2]
    content = zlib.compress(values.tobytes()) if packed else values.tobytes()
    tags = {
        256: values.shape[1],
        257: values.shape[0],
        258: 8 * values.itemsize,
        259: 8 if packed else 1,
        262: 2 if channels > 1 else int(not zero_is_white),
        273: 8,
        277: channels,
        279: len(content),
        284: 1 + planes,
        339: 1 + "uif".index(values.dtype.kind),
    }
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(content))
    entries = b"".join(struct.pack(f"{order}HHIHxx", tag, 3, 1, tags[tag]) for tag in tags)
    path.write_bytes(start + content + struct.pack(f"{order}H", len(tags)) + entries + bytes(4))
    return path


def save_png(path, values):
    """16 bits a sample, with two to four channels."""
    height, width, channels = values.shape
    header = struct.pack(">IIBBxxx", width, height, 16, {2: 4, 3: 2, 4: 6}[channels])
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    chunks = (b"IHDR" + header, b"IDAT" + rows, b"IEND")
    framed = ((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return path


def save_all(folder, images, suffix=".png"):
    for number, image in enumerate(images):
        save(folder / "ab"[number % 2] / f"{number:02}{suffix}", image)
    return folder


def pixels(path, **settings):
    return read_source(Source(source=str(path), **settings)).features[:][0]


def as_released(encoder):
    return ArrayEncoder.model_validate(encoder.model_dump(exclude={"image_depth"}))


@pytest.mark.parametrize(
    ("suffix", "values"),
    [
        (".tif", ramp(0, 1, "f4")),
        (".tif", ramp(-200, 1000, "f4")),
        (".png", ramp(0, 4095, "u2")),
        (".png", ramp(0, 250, "u2")),
        (".pgm", ramp(0, 4095, "u2")),
        (".tif", ramp(-1000, 1000, "i4")),
    ],
)
def test_a_deep_ramp_keeps_its_levels_in_training_and_prediction(tmp_path, suffix, values):
    dataset = prepared(save_all(tmp_path, [values] * 20, suffix), units="bernoulli")
    expected = ((values - values.min()) / np.ptp(values)).ravel()
    np.testing.assert_allclose(dataset.rows[0], expected, atol=1e-6)
    stored = ArrayEncoder.model_validate_json(dataset.info.encoder.model_dump_json())
    new = read_inputs(tmp_path / f"a/00{suffix}", stored)
    np.testing.assert_array_equal(new.features[0], values)
    np.testing.assert_array_equal(stored.encode(new.features)[0], dataset.rows[0])
    assert not new.notes


def test_faint_floats_are_stretched(tmp_path):
    rows = prepared(save_all(tmp_path, np.float32(INK / 1000), ".tif")).rows
    np.testing.assert_allclose(np.unique(rows), np.unique(INK), atol=1e-6)


def test_a_hot_pixel_is_reported(tmp_path):
    assert "faint" not in notes(prepared(save_all(tmp_path, [ramp(0, 250, "u2")] * 20)))
    save(tmp_path / "b/hot.png", np.where(RAMP < 1, ramp(0, 250, "u2"), 65535))
    assert "hot.png has 65535, which makes the rest faint" in notes(prepared(tmp_path))


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("kind", ["<u2", ">u2", "<i2", ">i2", "<u4", "<i4", ">i4", "<f4", ">f4"])
def test_a_tiff_gives_its_own_numbers(tmp_path, kind, packed):
    limits = np.iinfo("i2" if "f" in kind else kind)
    values = ramp(limits.min, limits.max, kind)
    np.testing.assert_array_equal(pixels(save_tiff(tmp_path / "a.tif", values, packed)), values)


def test_stated_whites_are_respected(tmp_path):
    values = ramp(0, 4095, ">u2")
    (tmp_path / "a.pgm").write_bytes(b"P5 24 24 4095\n" + values.tobytes())
    np.testing.assert_array_equal(pixels(tmp_path / "a.pgm"), values)
    save_tiff(tmp_path / "a.tif", values.astype("<u2"), zero_is_white=True)
    np.testing.assert_array_equal(pixels(tmp_path / "a.tif"), 65535 - values)


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: save_png(folder / "a.png", COLOUR),
        lambda folder: save_png(folder / "a.png", np.dstack([COLOUR, OPAQUE])),
        lambda folder: save_tiff(folder / "a.tif", COLOUR.astype("<u2")),
        lambda folder: save_tiff(folder / "a.tif", COLOUR.astype(">u2")),
        lambda folder: save_tiff(folder / "a.tif", COLOUR.astype(">u2"), packed=True),
    ],
)
def test_16_bit_colour_keeps_both_bytes(tmp_path, write):
    np.testing.assert_array_equal(pixels(write(tmp_path), colour=True), COLOUR)
    np.testing.assert_allclose(pixels(tmp_path), COLOUR @ [0.299, 0.587, 0.114], rtol=1e-6)


def test_deep_grey_with_alpha_or_as_colour(tmp_path):
    grey = COLOUR[..., 0]
    with_alpha = save_png(tmp_path / "a.png", np.dstack([grey, OPAQUE]))
    for path in (with_alpha, save(tmp_path / "b.png", grey)):
        np.testing.assert_array_equal(pixels(path), grey)
        np.testing.assert_array_equal(pixels(path, colour=True), np.dstack([grey] * 3))


def test_resizing_keeps_precision_and_does_not_spread_gaps(tmp_path):
    values = ramp(-0.002, 0.001, "f4")
    expected = Image.fromarray(values).resize((8, 8), Image.Resampling.BILINEAR)
    resized = pixels(save(tmp_path / "a.tif", values), image_size=8)
    np.testing.assert_allclose(resized, expected, atol=1e-9)
    values = np.full((24, 24), 0.25, "f4")
    values[:5, :5] = values[15, 15] = np.nan
    np.testing.assert_array_equal(pixels(save(tmp_path / "a.tif", values)), values)
    np.testing.assert_allclose(pixels(tmp_path, image_size=8).ravel(), [np.nan] + [0.25] * 63)
    assert np.isfinite(prepared(save_all(tmp_path, [values] * 20, ".tif")).rows).all()


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: save_png(path, np.dstack([COLOUR, OPAQUE // 2])), "has transparent"),
        (lambda path: save(path, OPAQUE, format="png", transparency=65535), "has transparent"),
        (lambda path: save(path, np.float32([[0, np.inf]])), "has infinite"),
        (lambda path: save_tiff(path, COLOUR, planes=True), "has 16-bit colour"),
        (lambda path: path.write_bytes(b"P6 4 5 4095\n" + bytes(120)), "has 16-bit colour"),
        (lambda path: save_tiff(path, RAMP), "cannot be read.*64-bit floats"),
        (lambda path: path.write_bytes(save(path, OPAQUE).read_bytes()[:-9]), "cannot be read"),
    ],
)
def test_what_cannot_be_kept_is_refused_by_name(tmp_path, write, cause):
    write(tmp_path / "a.tif")
    with pytest.raises(DBNError, match=rf"a\.tif {cause}"):
        pixels(tmp_path)


@pytest.mark.parametrize("kind", ["u1", "u2"])
def test_further_pages_are_reported(tmp_path, kind):
    images = (INK * 255).astype(kind)
    save(tmp_path / "stack.tif", images[0], save_all=True, append_images=[Image.new("L", (4, 5))])
    np.testing.assert_array_equal(pixels(tmp_path), images[0])
    assert f"several pages, such as {tmp_path}" in notes(prepared(save_all(tmp_path, images)))


def test_depths_do_not_mix(tmp_path):
    encoder = prepared(save_all(tmp_path / "train", np.uint16(INK * 4095))).info.encoder
    other = save(tmp_path / "test/a/other.png", np.uint8(INK[0] * 255))
    with pytest.raises(DBNError, match=r"other\.png has 8-bit pixels, but .*00\.png has 16-bit"):
        prepared(tmp_path)
    with pytest.raises(DBNError, match=r"other\.png has 8-bit .* trained on 16-bit"):
        read_inputs(other, encoder)


def test_masks_of_0_and_1_are_read_as_in_training(tmp_path):
    masks = np.uint8(INK > 0)
    encoder = prepared(save_all(tmp_path, masks)).info.encoder
    np.testing.assert_array_equal(read_inputs(tmp_path / "a", encoder).features, masks[::2])
    gif = save(tmp_path / "new.gif", masks[0])
    np.testing.assert_array_equal(read_inputs(gif, encoder).features, masks[:1])


@pytest.mark.parametrize(("white", "divisor"), [(65535, 1), (4095, 1), (500, 255)])
def test_a_model_without_a_depth_still_sees_the_high_byte(tmp_path, white, divisor):
    images = np.uint16(INK * white)
    encoder = as_released(ArrayEncoder.fit(images >> 8))
    new = read_inputs(save_all(tmp_path, images) / "a", encoder)
    np.testing.assert_allclose(new.features, (images[::2] >> 8) / divisor, rtol=1e-6)
    assert "00.png has 16-bit pixels, which are cut to 8 bits" in new.notes[0]


@pytest.mark.parametrize(
    ("white", "kind", "stored"),
    [(4095, "u2", False), (4095, "u2", True), (250, "u2", False), (1, "f4", False)],
)
def test_a_model_of_arrays_takes_deep_files_as_they_are(tmp_path, white, kind, stored):
    images = (INK * white).astype(kind)
    encoder = ArrayEncoder.fit(images)
    new = read_inputs(
        save(tmp_path / "a.tif", images[0]), as_released(encoder) if stored else encoder
    )
    np.testing.assert_array_equal(new.features, images[:1])
    assert not new.notes


@pytest.mark.parametrize(
    ("trained", "given", "kind"), [(1023, 255, "u1"), (255, 1, "f4"), (1, 4095, "u2")]
)
def test_a_model_of_arrays_doubts_files_on_another_scale(tmp_path, trained, given, kind):
    path = save(tmp_path / "a.tif", (INK[0] * given).astype(kind))
    doubt = read_inputs(path, ArrayEncoder.fit(INK * trained)).notes[0]
    assert "a.tif has pixels from 0 to" in doubt and f"trained on 0 to {trained}." in doubt
