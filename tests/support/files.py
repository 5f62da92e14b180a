"""Files as people send them."""

import io

import docx
from PIL import ExifTags, Image
from pillow_heif import register_heif_opener
from reportlab.pdfgen.canvas import Canvas

SHOWN = "A lamp whose glass shade is cracked."


def photo(format="JPEG", size=(80, 60), colour="red", *, turned=False):
    """Its left half has the colour. One that is `turned` is to be shown with that half on top, and has a location."""
    register_heif_opener()
    image = Image.new("RGB", size, "blue")
    image.paste(colour, (0, 0, size[0] // 2, size[1]))
    exif = Image.Exif()
    if turned:
        exif[ExifTags.Base.Orientation] = 6
        exif[ExifTags.Base.Artist] = "A secret name"
        exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAreaInformation] = b"A secret place"
    return saved(image, format, exif=exif.tobytes(), xmp=b"<x>A secret note</x>", comment=b"A secret comment")


def saved(image, format, **options):
    written = io.BytesIO()
    image.save(written, format, **options)
    return written.getvalue()


def pdf(*pages, **options):
    """Each page is a line of text, or a picture."""
    canvas = Canvas(written := io.BytesIO(), **options)
    for page in pages:
        canvas.drawString(72, 400, page) if isinstance(page, str) else canvas.drawInlineImage(page, 72, 400)
        canvas.showPage()
    canvas.save()
    return written.getvalue()


def word(heading, text):
    document = docx.Document()
    document.add_heading(heading)
    document.add_paragraph(text)
    document.save(written := io.BytesIO())
    return written.getvalue()


def shown(request):
    """The names of the photos in a model's prompt."""
    return [photo.name for line in request.lines for photo in line.photos if photo.data]
