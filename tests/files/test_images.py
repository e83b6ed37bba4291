import io
import os
import pickle
import struct
import sys
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers import run
from PIL import Image
from pillow_heif import register_heif_opener

from mmncd.files.images import UnreadableImage, central_square, read_image

register_heif_opener()  # to write such files

Y, X = np.mgrid[:48, :64]
PHOTO = np.stack([X * 4, Y * 5, 255 - X * 2 - Y * 2], axis=2).astype(np.uint8)  # no symmetry
GREY = PHOTO[..., 0]


def distance(image, twin):
    assert image.mode == "RGB"
    return np.abs(np.asarray(image, float) - np.atleast_3d(twin)).mean()


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *[("a.JPG", "JPEG"), ("a.jpeg", "JPEG"), ("a.tiff", "TIFF"), ("a.webp", "WEBP"), ("a.bmp", "BMP")],
        *[("a.heic", "HEIF"), ("a.avif", "AVIF"), ("a.ppm", "PPM"), ("gif.jpg", "GIF"), ("png.jpg", "PNG")],
    ],
)
def test_every_format_is_read_whatever_its_name(tmp_path, name, kind):
    Image.fromarray(PHOTO).save(tmp_path / name, kind)
    assert distance(read_image(tmp_path / name), PHOTO) < 5


STORED = {
    1: PHOTO,
    2: PHOTO[:, ::-1],
    3: PHOTO[::-1, ::-1],
    4: PHOTO[::-1],
    5: PHOTO.swapaxes(0, 1),
    6: np.rot90(PHOTO),
    7: PHOTO[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(PHOTO, -1),
}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp", "heic"])
def test_all_exif_orientations_give_the_upright_picture(tmp_path, suffix):
    for orientation, pixels in STORED.items():
        exif = Image.Exif()
        exif[0x0112] = orientation
        path = tmp_path / f"{orientation}.{suffix}"
        Image.fromarray(pixels).save(path, exif=exif.tobytes())
        assert distance(read_image(path), PHOTO) < 5
        with Image.open(path) as opened:
            assert distance(read_image(opened), PHOTO) < 5
            assert distance(read_image(opened), PHOTO) < 5, "the caller's image was changed"


@pytest.mark.parametrize("suffix", ["png", "tiff"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("twin", [GREY, PHOTO], ids=["grey", "colour"])
def test_deep_files_look_like_their_8_bit_twin(tmp_path, suffix, bits, twin):
    deep = (twin / 255 * (2**bits - 1)).round().astype(np.uint16)
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), np.atleast_3d(deep)[..., ::-1])
    assert distance(read_image(tmp_path / f"a.{suffix}"), twin) < 1


@pytest.mark.parametrize(
    ("mode", "suffix"), [("1", "png"), ("P", "png"), ("RGBA", "png"), ("LA", "png"), ("CMYK", "jpg")]
)
def test_other_modes_look_like_their_twin(tmp_path, mode, suffix):
    twin = {"1": (GREY > 99).astype(np.uint8) * 255, "LA": GREY}.get(mode, PHOTO)
    Image.fromarray(twin).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / f"a.{suffix}")
    assert distance(read_image(tmp_path / f"a.{suffix}"), twin) < 5


@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_on_a_transparent_ground_stays_visible(ink):
    drawing = np.full((8, 8, 4), ink, np.uint8)
    drawing[..., 3] = np.eye(8) * 255
    assert distance(read_image(drawing), np.where(np.eye(8), ink, 255 - ink)) == 0


def test_an_alpha_channel_of_zeros_is_ignored():
    assert distance(read_image(np.dstack([PHOTO, GREY * 0])), PHOTO) == 0


@pytest.mark.parametrize("array", [PHOTO, PHOTO / 255, PHOTO.astype(float), PHOTO.astype(np.int64)])
def test_arrays_of_any_type(array):
    assert distance(read_image(array), PHOTO) == 0


def test_a_channels_first_array_is_refused():
    with pytest.raises(UnreadableImage, match="height, width"):
        read_image(PHOTO.transpose(2, 0, 1))


def test_red_stays_red(tmp_path):
    Image.new("RGB", (30, 20), "red").save(tmp_path / "red.png")
    square = central_square(read_image(tmp_path / "red.png"), 16, 14)
    assert (square.shape, square.dtype) == ((3, 14, 14), np.uint8)
    assert square.mean(axis=(1, 2)).tolist() == [255, 0, 0]


def test_central_square_is_the_centre():
    square = central_square(Image.fromarray(PHOTO), 48, 32)
    assert np.array_equal(square.transpose(1, 2, 0), PHOTO[8:40, 16:48])
    assert central_square(Image.new("RGB", (100_000, 1)), 256, 224).shape == (3, 224, 224)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "HEIF"])
def test_truncated_files_are_unreadable(tmp_path, kind):
    whole = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (99, 99, 3), np.uint8)).save(whole, kind)
    (tmp_path / "cut.jpg").write_bytes(whole.getvalue()[: whole.tell() // 2])
    with pytest.raises(UnreadableImage, match=r"cut\.jpg"):
        read_image(tmp_path / "cut.jpg", min_side=16)


def test_reasons_name_the_fault_and_survive_a_worker_process(tmp_path):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "page.jpg").write_text("<html>Not found</html>")
    os.mkfifo(tmp_path / "pipe.jpg")
    for name, reason in dict(empty="empty", page="not an image", pipe="not a file", gone="No such").items():
        with pytest.raises(UnreadableImage) as caught:
            read_image(tmp_path / f"{name}.jpg")
        assert reason in pickle.loads(pickle.dumps(caught.value)).reason


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_photo_is_ordinary_and_decoded_small(tmp_path):
    Image.new("L", (16320, 12240), 90).save(tmp_path / "phone.jpg")
    image = read_image(tmp_path / "phone.jpg", min_side=256)
    assert (image.size, image.getpixel((5, 5))) == ((2040, 1530), (90, 90, 90))


@pytest.mark.filterwarnings("error")
def test_a_100_megapixel_scan_draws_no_warning(tmp_path):
    Image.new("1", (10_000, 10_000), 1).save(tmp_path / "scan.tiff", compression="group4")
    assert read_image(tmp_path / "scan.tiff").size == (10_000, 10_000)


def test_a_larger_image_is_refused_from_its_header(tmp_path):
    Image.new("L", (1, 1)).save(tmp_path / "huge.png")
    data = bytearray((tmp_path / "huge.png").read_bytes())
    data[16:24] = struct.pack(">II", 60_000, 60_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "huge.png").write_bytes(data)
    with pytest.raises(UnreadableImage, match="60000 x 60000 pixels is over the limit of 500 megapixels"):
        read_image(tmp_path / "huge.png")


def deep(twin, bits):
    return (twin / 255 * (2**bits - 1)).round().astype(np.uint16)


def as_tiff(pixels, **options):
    tifffile.imwrite("a.tif", pixels, **options)
    return read_image("a.tif")


@pytest.mark.parametrize("where", [np.s_[5, 5], np.s_[:, 7], np.s_[:12]], ids=["pixel", "column", "border"])
@pytest.mark.parametrize(
    ("pixels", "stray"),
    [(deep(GREY, 10), 65535), *((GREY / np.float32(255), stray) for stray in (1.01, -9999, np.nan, np.inf, -3.4e38))],
)
def test_stray_values_change_nothing_else(pixels, stray, where):
    pixels, others = pixels.copy(), np.ones(GREY.shape, bool)
    pixels[where], others[where] = stray, False
    assert np.array_equal(np.asarray(as_tiff(pixels))[others, 0], GREY[others])


def test_brightness_never_jumps_as_the_peak_of_a_frame_rises():
    peaks = np.geomspace(100, 65535, 600)  # each is 1% above the last
    means = np.array([np.mean(read_image((GREY / GREY.max() * peak).astype(np.uint16))) for peak in peaks])
    assert np.abs(np.diff(means) / means[1:]).max() < 0.03


@pytest.mark.parametrize(
    ("low", "high", "kind"), [(29_300, 30_900, "u2"), (7900, 8300, "u2"), (293, 310, "f4"), (-1000, 2000, "i2")]
)
def test_a_narrow_or_signed_range_fills_the_scale(low, high, kind):
    assert distance(as_tiff((low + GREY / 255 * (high - low)).astype(kind)), GREY) < 4


OPAQUE, INFRARED = np.full_like(GREY, 255), (X + Y).astype(np.uint8)
TIFFS = {
    "planar": (PHOTO, deep(PHOTO, 16).transpose(2, 0, 1), dict(photometric="rgb", planarconfig="separate")),
    "min is white": (GREY, deep(255 - GREY, 16), dict(photometric="miniswhite")),
    "float colour": (PHOTO, PHOTO / np.float32(255), dict(photometric="rgb", compression="lzw", predictor=True)),
    "grey with alpha": (GREY, deep(np.dstack([GREY, OPAQUE]), 16), dict(extrasamples=["unassalpha"])),
    "packed and dark": (GREY // 3, deep(GREY // 3, 12), dict(bitspersample=12)),
    "big-endian tiles": (PHOTO, deep(PHOTO, 14), dict(photometric="rgb", byteorder=">", tile=(16, 16), bigtiff=True)),
    "palette": (GREY, GREY, dict(photometric="palette", colormap=np.tile(np.arange(256, dtype="u2") * 257, (3, 1)))),
    "OME channels": (
        PHOTO,
        deep(PHOTO, 12).transpose(2, 0, 1),
        dict(ome=True, photometric=1, metadata={"axes": "CYX"}),
    ),
    "two channels": (PHOTO * [1, 1, 0], PHOTO.transpose(2, 0, 1)[:2], dict(imagej=True, metadata={"axes": "CYX"})),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", TIFFS)
def test_scientific_tiffs_look_like_their_twin(kind):
    twin, pixels, options = TIFFS[kind]
    assert distance(as_tiff(pixels, **options), twin) < 0.5


@pytest.mark.parametrize(
    ("twin", "pixels", "options", "left_out"),
    [
        (PHOTO, np.dstack([PHOTO, INFRARED]), dict(photometric="rgb", extrasamples=[0]), "three bands"),
        (PHOTO, np.dstack([PHOTO, INFRARED]), dict(photometric="rgb", extrasamples=[2]), "three bands"),
        (PHOTO, deep(np.dstack([PHOTO, PHOTO, GREY]), 12), dict(photometric=1, planarconfig="contig"), "three bands"),
        (GREY, PHOTO.transpose(2, 0, 1), dict(photometric=1), "first page"),
        (PHOTO, np.stack([PHOTO, PHOTO // 2]).transpose(3, 0, 1, 2), dict(metadata={"axes": "CZYX"}), "first plane"),
    ],
)
def test_what_a_tiff_holds_beyond_the_picture_is_mentioned_once(twin, pixels, options, left_out):
    with pytest.warns(UserWarning, match=f"{left_out} of a.tif") as said:
        assert distance(as_tiff(pixels, **{"photometric": 1} | options), twin) < 0.5
        read_image("a.tif")
    assert len(said) == 1


@pytest.mark.parametrize("opaque", [4095, 65535])
@pytest.mark.parametrize("twin", [GREY, PHOTO], ids=["grey", "colour"])
def test_12_bits_in_a_png_with_alpha(tmp_path, twin, opaque):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(np.dstack([deep(twin, 12), deep(OPAQUE, 16) & opaque])))
    assert distance(read_image(tmp_path / "a.png"), twin) < 0.5


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_lacks_its_last_bytes_is_read_but_half_of_one_is_not(tmp_path, options):
    twin = np.kron(np.random.default_rng(0).integers(0, 255, (80, 80, 1)), np.ones((4, 4, 3))).astype(np.uint8)
    Image.fromarray(twin).save(file := tmp_path / "a.jpg", quality=95, **options)
    whole = file.read_bytes()
    for missing in (1, 2, 10, 200):
        file.write_bytes(whole[:-missing])
        assert distance(read_image(file), twin) < 3
    for padding in (b"", bytes(len(whole) // 2)):  # downloads may be allotted their room first
        file.write_bytes(whole[: len(whole) // 2] + padding)
        with pytest.raises(UnreadableImage, match="cut short"):
            read_image(file)


def test_the_first_reading_stays_as_it_was():
    pixels = deep(GREY, 10)
    pixels[0, 0] = 65535
    tifffile.imwrite("a.tif", pixels)
    assert distance(read_image("a.tif", reading=1), (pixels / 257).round()) == 0


def test_only_a_heic_file_loads_its_decoder():
    for name in ("a.jpg", "a.heic"):
        Image.fromarray(PHOTO).save(name)
    script = "import sys; from mmncd.files.images import read_image\n"
    script += "for name in ('a.jpg', 'a.heic'): read_image(name); print('pillow_heif' in sys.modules)"
    assert run([sys.executable, "-c", script]).stdout.split() == ["False", "True"]


def test_a_small_object_on_an_even_background_keeps_its_levels():
    pixels = np.zeros((512, 512), np.uint16)
    pixels[:10, :10] = np.linspace(500, 4000, 100).reshape(10, 10)
    assert len(np.unique(read_image(pixels))) > 90


@pytest.mark.parametrize(("fill", "kind"), [(0, np.uint16), (65535, np.uint16), (9.97e36, np.float32)])
def test_a_fill_value_may_cover_most_of_a_frame(fill, kind):
    thermal = (29_000 + GREY.astype(float) * 2).astype(kind)
    filled = np.concatenate([thermal, np.full_like(thermal, fill), np.full_like(thermal, fill)])
    assert distance(read_image(filled).crop((0, 0, *GREY.shape[::-1])), GREY) < 4


def test_an_array_of_many_bands_that_was_saved_as_pages():
    bands = np.random.default_rng(0).integers(0, 256, (40, 30, 5), np.uint8)
    tifffile.imwrite("a.tif", bands)
    with pytest.warns(UserWarning, match="first three bands"):
        assert np.array_equal(read_image("a.tif"), bands[..., :3])
