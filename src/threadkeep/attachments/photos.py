"""Photos: turned upright, scaled, and written afresh as a JPEG that holds nothing but the picture."""

import contextlib
import io

from PIL import Image, ImageCms, ImageOps
from pillow_heif import register_heif_opener

from threadkeep.attachments import Cleaned, Unreadable

LONGEST_SIDE = 1568
"""Every provider takes this, however many photos a request has, and some scale a larger one down to it."""
MAX_MEGAPIXELS = 64
MAX_JPEG_MEGAPIXELS = 210
"""A JPEG can be decoded at an eighth of its size."""
_QUALITY = 85


def cleaned(data: bytes) -> Cleaned:
    """It changes Pillow's settings for the whole process."""
    register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    Image.MAX_IMAGE_PIXELS = None
    image: Image.Image = Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "WEBP", "HEIF"))
    limit = MAX_JPEG_MEGAPIXELS if image.format in ("JPEG", "MPO") else MAX_MEGAPIXELS
    if image.width * image.height > limit * 1_000_000:
        raise Unreadable("too_many_pixels", limit)
    scale = min(1, LONGEST_SIDE / max(image.size))
    image.draft(None, _times(image, scale))
    ImageOps.exif_transpose(image, in_place=True)
    image = _in_full_colour(image)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    return Cleaned(_as_jpeg(_in_srgb(image)), "image/jpeg", ".jpg", width=image.width, height=image.height)


def scaled(data: bytes, scale: float) -> Cleaned:
    """A smaller copy of a photo that has been cleaned."""
    image = Image.open(io.BytesIO(data), formats=("JPEG",))
    smaller = image.resize(_times(image, scale), Image.Resampling.LANCZOS)
    return Cleaned(_as_jpeg(smaller), "image/jpeg", ".jpg", width=smaller.width, height=smaller.height)


def _times(image: Image.Image, scale: float) -> tuple[int, int]:
    return max(1, int(image.width * scale)), max(1, int(image.height * scale))


def _in_full_colour(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Converting 16-bit grey would make all but the darkest shades white.
        image = image.point(lambda shade: shade / 256)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _in_srgb(image: Image.Image) -> Image.Image:
    """A phone's wider range of colours would look pale once its profile is gone."""
    if "icc_profile" in image.info:
        with contextlib.suppress(ImageCms.PyCMSError):
            profile = io.BytesIO(image.info["icc_profile"])
            ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), inPlace=True)
    return image


def _as_jpeg(image: Image.Image) -> bytes:
    """It is pasted onto a new white picture, which has none of its metadata."""
    plain = Image.new("RGB", image.size, "white")
    plain.paste(image, mask=image if image.mode == "RGBA" else None)
    written = io.BytesIO()
    plain.save(written, "JPEG", quality=_QUALITY)
    return written.getvalue()
