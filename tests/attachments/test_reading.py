"""What is stored of a file, and what is refused."""

import io
import struct
import zlib

import pytest
from PIL import Image, ImageCms

from tests.support.files import pdf, photo, saved, word
from threadkeep import ThreadkeepError, attachments


async def stored(chat, data, name):
    return await chat.attachment((await chat.attach(data, name)).id)


def png_of_size(width, height):
    header = b"IHDR" + struct.pack(">2I5B", width, height, 8, 2, 0, 0, 0)
    whole = saved(Image.new("RGB", (1, 1)), "PNG")
    return whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "HEIF"])
async def test_a_photo_is_turned_upright_scaled_and_stripped(chat, format):
    original = photo(format, (3136, 200), turned=True)
    file = await stored(chat, original, "IMG_1.whatever")
    image = Image.open(io.BytesIO(file.data))
    assert (file.name, file.media_type, image.format) == ("IMG_1.jpg", "image/jpeg", "JPEG")
    assert image.size == (file.width, file.height) == (100, 1568)
    assert image.getpixel((50, 100))[0] > 200 > image.getpixel((50, 1400))[0]
    assert b"secret" in original and b"secret" not in file.data and not image.getexif()


@pytest.mark.parametrize(
    ("image", "format", "options", "shade"),
    [
        (Image.new("RGBA", (9, 9), (0, 0, 0, 0)), "PNG", {}, 255),
        (Image.new("P", (9, 9), 0), "PNG", {"transparency": 0}, 255),
        (Image.new("I;16", (9, 9), 128 * 256), "PNG", {}, 128),
        (Image.new("CMYK", (9, 9), (0, 0, 0, 255)), "JPEG", {}, 0),
        (Image.new("RGB", (9, 9), "grey"), "JPEG", {"icc_profile": b"not a profile"}, 128),
        (
            Image.new("L", (9, 9), 128),
            "JPEG",
            {"icc_profile": ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()},
            128,
        ),
    ],
    ids=range(6),
)
def test_a_picture_looks_as_it_did_whatever_its_colours_are_stored_as(image, format, options, shade):
    cleaned = attachments.read(saved(image, format, **options), "")
    assert Image.open(io.BytesIO(cleaned.data)).getpixel((4, 4)) == pytest.approx((shade,) * 3, abs=3)


@pytest.mark.parametrize(
    ("data", "name", "stored_as"),
    [
        (pdf("Receipt.", "Paid for a lamp."), "receipt", "receipt.pdf"),
        (word("Receipt", "Paid for a lamp."), "C:\\Users\\ada\\RECEIPT.DOCX", "RECEIPT.docx"),
        ("Receipt\r\nPaid for a lamp.".encode("utf-16"), "../../notes.csv", "notes.csv"),
        (b"<h1>Receipt</h1><script>alert(1)</script><p>Paid for a lamp.", "a\u202e\r\nb.html", "a b.txt"),
    ],
    ids=["pdf", "word", "text", "html"],
)
async def test_a_document_is_kept_as_it_is_and_the_model_reads_it(chat, model, data, name, stored_as):
    file = await stored(chat, data, name)
    await chat.send(attachments=[file])
    assert (file.name, file.data) == (stored_as, data)
    assert "> Receipt" in model.prompt and "> Paid for a lamp." in model.prompt and "alert" not in model.prompt


async def test_a_cards_number_is_not_kept_in_a_text_file(chat):
    assert b"4111 1111" not in (await stored(chat, b"My card is 4111 1111 1111 1111", "card.txt")).data


@pytest.mark.parametrize(
    ("data", "name", "status", "cause"),
    [
        (b"", "empty.txt", 400, "empty"),
        (photo(size=(800, 600))[:2000], "half.jpg", 400, "damaged"),
        (photo("HEIF")[:300], "half.heic", 400, "damaged"),
        (b"<script>alert(1)</script>", "page.png", 400, "damaged"),
        (pdf("Hello")[:200], "half.pdf", 400, "damaged"),
        (word("A", "b")[:2000], "half.docx", 400, "damaged"),
        (pdf("Hello", encrypt="secret"), "locked.pdf", 400, "password"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "locked.docx", 400, "password"),
        (b"MZ\x90\0\3\0", "setup.exe", 400, "kind of file"),
        (b"<svg onload='alert(1)'/>", "logo.svg", 400, "kind of file"),
        (png_of_size(30_000, 30_000), "huge.png", 413, "64 megapixels"),
        (pdf(*["Page"] * 101), "book.pdf", 413, "100 pages"),
        (b"word " * 100_001, "book.txt", 413, "too long"),
        (bytes(25_000_001), "film.jpg", 413, "25 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_file_that_cannot_be_taken_is_refused_with_its_cause(chat, data, name, status, cause):
    with pytest.raises(ThreadkeepError, match=cause) as refusal:
        await chat.attach(data, name)
    assert (refusal.value.status, (await chat.state()).uploads) == (status, ())


async def test_a_file_that_takes_too_long_to_read_is_given_up(chat, monkeypatch):
    monkeypatch.setattr(attachments, "MAX_SECONDS", 0.001)
    with pytest.raises(ThreadkeepError, match="too long"):
        await chat.attach(pdf("Hello"), "slow.pdf")
