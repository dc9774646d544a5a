"""An image file's pages, as a viewer would display them."""

import io
import math
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from idiograph.io.raster import Raster
from idiograph.utils.errors import PageError

MAX_PIXELS = 150_000_000  # A3 at 600 dpi has 70 million
MAX_PAGES = 1000
HEAD_BYTES = 1024  # a PDF's signature may lie anywhere in these
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000")
SUBFILE_TYPE, THUMBNAIL_OR_MASK = 254, 0b101  # TIFF 6.0, NewSubfileType
WHITE_IS_ZERO, BLACK_IS_ZERO, RGB = 0, 1, 2  # its PhotometricInterpretation
PREMULTIPLIED, STRAIGHT = 1, 2  # the two kinds of alpha among its ExtraSamples
QUARTER_TURNS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height
# A fine fax, of 204 by 196 dpi, is square enough. No device goes beyond a fax of 408 by 98.
NEARLY_SQUARE, MOST_OBLONG = 1.1, 4.5
LOWEST_DPI, HIGHEST_DPI = 50, 10_000
STAIR_BLUR = 0.45  # in coarse pixels, about that of the interpolation

Zoom = tuple[float, float]  # across and down

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is the limit


@contextmanager
def open_pages(content: bytes) -> Iterator[list["Frame"]]:
    with _explain_errors():
        image = _open_image(content)
        # Further frames of other formats are previews, depth maps or an animation.
        frames = _tiff_frames(image) if image.format == "TIFF" else [image.tell()]
    with image:
        yield [Frame(image, frame) for frame in frames]


def _open_image(content: bytes) -> Image.Image:
    if content.startswith(tuple(TiffImagePlugin.PREFIXES)):
        return _Tiff(io.BytesIO(content))
    formats: tuple[str, ...] = FORMATS
    if content[4:8] == b"ftyp":
        brands = content[8 : min(int.from_bytes(content[:4]), HEAD_BYTES)]
        formats = ("AVIF",) if b"avif" in brands or b"avis" in brands else ("HEIF",)
    if formats == ("HEIF",):
        import pi_heif

        pi_heif.register_heif_opener(thumbnails=False)
    try:
        return Image.open(io.BytesIO(content), formats=formats)
    except UnidentifiedImageError:
        # Pillow hides why a format that knows the signature gave up, as on a 12-bit JPEG.
        for decoder, has_signature in map(Image.OPEN.__getitem__, formats):
            if has_signature and has_signature(content[:16]):
                decoder(io.BytesIO(content), "")
        raise


class _Tiff(TiffImagePlugin.TiffImageFile):
    """Pillow refuses some kinds of grey, so each is declared to it as a kind with as many bytes a pixel."""

    is_negative = False  # as decoded
    extra_sample: int | None = None  # its kind, if the channels are really the bytes of grey and of it

    def _setup(self) -> None:
        tags = self.tag_v2
        bits, samples = tags.get(Tag.BitsPerSample, (1,))[0], tags.get(Tag.SamplesPerPixel, 1)
        colours, compression = tags.get(Tag.PhotometricInterpretation), tags.get(Tag.Compression, 1)
        if compression not in TiffImagePlugin.COMPRESSION_INFO:
            raise ValueError(f"TIFF compression {compression} is not supported; save it with LZW or Deflate")
        is_paired = (
            colours in (WHITE_IS_ZERO, BLACK_IS_ZERO)
            and (samples, bits) in ((2, 8), (2, 16))
            and tags.get(Tag.PlanarConfiguration, 1) == tags.get(Tag.SampleFormat, (1,))[0] == 1
        )
        self.extra_sample = tags.get(Tag.ExtraSamples, (0,))[0] if is_paired else None
        self.is_negative = colours == WHITE_IS_ZERO and (bits > 8 or is_paired)
        if self.is_negative:
            tags[Tag.PhotometricInterpretation] = BLACK_IS_ZERO
        if is_paired:
            tags[Tag.ExtraSamples] = (STRAIGHT,)
        if is_paired and bits == 16:
            tags[Tag.PhotometricInterpretation] = RGB
            tags[Tag.SamplesPerPixel], tags[Tag.BitsPerSample] = 4, (8,) * 4
        try:
            super()._setup()
        except SyntaxError:
            raise ValueError(
                f"this kind of TIFF, with {samples} x {bits} bits a pixel, is not supported; save it as a PNG"
            ) from None

    def grey(self) -> np.ndarray:
        if self.extra_sample is None:
            return 255 - _grey(self) if self.is_negative else _grey(self)
        pixels = np.asarray(self)
        if self.mode == "RGBA":
            # libtiff, which decodes all that is compressed, gives this machine's order of bytes.
            order = "=" if self.info["compression"] != "raw" else "<" if self.tag_v2.prefix == b"II" else ">"
            deep = pixels.view(f"{order}u2")
            grey, opacity = _eight_bits(deep[..., 0]), (deep[..., 1] >> 8).astype(np.uint8)
        else:
            grey, opacity = cv2.split(pixels)
        if self.extra_sample == PREMULTIPLIED:
            grey = cv2.divide(grey, opacity, scale=255)
        grey = 255 - grey if self.is_negative else grey
        return _on_white(grey, opacity) if self.extra_sample in (PREMULTIPLIED, STRAIGHT) else grey


def _tiff_frames(image: Image.Image) -> list[int]:
    frames = []
    for frame in range(2 * MAX_PAGES + 1):
        try:
            image.seek(frame)
        except EOFError:
            break
        if not image.getexif().get(SUBFILE_TYPE, 0) & THUMBNAIL_OR_MASK:
            frames.append(frame)
    return frames or [0]


@dataclass
class Frame:
    image: Image.Image
    index: int

    def __call__(self) -> Raster:
        zoom, image = self.zoom, self.image
        with _explain_errors():
            self._seek(math.prod(zoom))
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            grey = image.grey() if isinstance(image, _Tiff) else _grey(image)
        if zoom == (1, 1):
            return Raster(grey, _colours(image))
        square = cv2.resize(grey, None, fx=zoom[0], fy=zoom[1])
        if image.mode != "1":
            return Raster(square)
        # A fax's strokes are staircases. Stretching softens them along one axis; this does along the other.
        size = (0, 1) if zoom[0] == 1 else (1, 0)
        return Raster(cv2.GaussianBlur(square, size, STAIR_BLUR * max(zoom)))

    @cached_property
    def zoom(self) -> Zoom:
        """The coarser axis is stretched, so no detail is lost. Decoding erases the tag that says which."""
        with _explain_errors():
            self._seek()
            ratio = _pixel_aspect(self.image)
            if ratio != 1 and self.image.getexif().get(Tag.Orientation) in QUARTER_TURNS:
                ratio = 1 / ratio
        return max(1 / ratio, 1), max(ratio, 1)

    def _seek(self, growth: float = 1) -> None:
        self.image.seek(self.index)
        if self.image.width * self.image.height * growth > MAX_PIXELS:
            raise Image.DecompressionBombError


def _pixel_aspect(image: Image.Image) -> float:
    """Return a stored pixel's height over its width, or 1 if it is nearly square or the tags are absurd."""
    info = image.info
    stated, is_absolute = info.get("dpi") or info.get("aspect"), "dpi" in info
    # Pillow keeps an earlier frame's resolution in `info`, and of a JPEG's EXIF only the horizontal one.
    if image.format == "TIFF" or (image.format in ("JPEG", "MPO") and not info.get("jfif_unit")):
        tags = image.getexif()
        stated, is_absolute = info.get("jfif_density"), False
        if Tag.XResolution in tags and Tag.YResolution in tags:
            unit = tags.get(Tag.ResolutionUnit, 2)
            stated, is_absolute = (tags[Tag.XResolution], tags[Tag.YResolution]), unit in (2, 3)
            with suppress(TypeError):
                stated = [value * 2.54 for value in stated] if unit == 3 else stated  # per centimetre
    try:
        across, down = map(float, stated or (1, 1))
        ratio = across / down
    except (TypeError, ValueError, ZeroDivisionError):
        return 1
    is_absurd = (
        (is_absolute and not all(LOWEST_DPI <= dpi <= HIGHEST_DPI for dpi in (across, down)))
        or (round(across), round(down)) == image.size  # one inch each way, whatever the shape
        or not 1 / MOST_OBLONG <= ratio <= MOST_OBLONG
    )
    return 1 if is_absurd or 1 / NEARLY_SQUARE <= ratio <= NEARLY_SQUARE else ratio


@contextmanager
def _explain_errors() -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise PageError(f"the image has more than {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        known = "PNG, JPEG, TIFF, BMP, WebP, HEIC, AVIF or PDF"
        raise PageError(f"not an image in a known format ({known})") from None
    except (
        OSError,
        ValueError,
        SyntaxError,
        EOFError,
        RuntimeError,
        TypeError,
        LookupError,
        struct.error,
    ) as error:
        raise PageError(f"the image can't be read: {str(error).strip()}") from None


def _grey(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        grey = _eight_bits(deep := np.asarray(image))
        if "transparency" in image.info:
            grey[deep == image.info["transparency"]] = 255
        return grey
    if image.mode == "LAB":
        return np.asarray(image.getchannel("L"))
    if _is_opaque(image):
        return np.asarray(image if image.mode == "L" else image.convert("L"))
    return _on_white(*cv2.split(np.asarray(image.convert("RGBA").convert("LA"))))


def _is_opaque(image: Image.Image) -> bool:
    if image.mode == "RGBA":  # many programs save a channel that hides nothing
        return image.getchannel("A").getextrema() == (255, 255)
    return not image.has_transparency_data


def _colours(image: Image.Image) -> Image.Image | None:
    if (
        image.mode not in ("RGB", "RGBA", "CMYK", "YCbCr", "P")
        or getattr(image, "extra_sample", None) is not None
    ):
        return None
    if not _is_opaque(image):
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert(
            "RGB"
        )
    # Converting makes a copy, which the next page of a TIFF does not overwrite.
    return image if image.mode == "RGB" and image.format != "TIFF" else image.convert("RGB")


def _eight_bits(pixels: np.ndarray) -> np.ndarray:
    """Pillow's own conversion clips at 255. Scanners also keep 10, 12 or 14 bits in a 16-bit file."""
    deep = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0)
    brightest = deep.clip(0, out=deep).max()
    white = next((2**bits - 1 for bits in (1, 8, 10, 12, 14, 16) if brightest < 2**bits), brightest)
    return cv2.convertScaleAbs(deep, alpha=255 / float(white))


def _on_white(grey: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    if opacity.mean() < 128 and cv2.mean(grey, opacity)[0] > 200:
        grey = 255 - grey  # white ink, which would vanish on white paper
    return 255 - cv2.multiply(255 - grey, opacity, scale=1 / 255)
