"""The pages of a PDF or an image file, as pictures."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import BinaryIO, Protocol

import pypdfium2  # type: ignore[import-untyped]
from PIL import Image, ImageOps, UnidentifiedImageError

from lucille import StageError
from lucille_ocr.pdfium_lock import PDFIUM_LOCK
from lucille_ocr.tesseract import DPI

MAX_PIXELS = 150_000_000  # A0 paper at 300 DPI has 140 million.
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "JPEG2000", "PPM")
_SCALE = DPI / 72


class Pages(Protocol):
    count: int

    def picture(self, number: int) -> Image.Image:
        """A page, counted from 0, in grey or in colour."""

    def close(self) -> None: ...


@contextmanager
def open_pages(file: BinaryIO) -> Iterator[Pages]:
    """Tells a PDF from an image by its content. What is wrong with the file, on any page, becomes a StageError."""
    is_pdf = b"%PDF-" in file.read(1024)
    file.seek(0)
    try:
        with closing(_PdfPages(file) if is_pdf else _ImagePages(file)) as pages:
            yield pages
    except UnidentifiedImageError:
        raise StageError(f"it is neither a PDF nor an image in one of the formats {', '.join(_FORMATS)}") from None
    except pypdfium2.PdfiumError as error:
        locked = error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD
        raise StageError(
            "it is protected by a password" if locked else f"it is truncated or damaged: {error}"
        ) from None
    except Image.DecompressionBombError as error:
        raise StageError(str(error)) from None


class _PdfPages:
    def __init__(self, file: BinaryIO) -> None:
        with PDFIUM_LOCK:
            self._pdf = pypdfium2.PdfDocument(file)
            self._pdf.init_forms()  # Or what was typed into a form is not drawn.
            self.count = len(self._pdf)

    def picture(self, number: int) -> Image.Image:
        with PDFIUM_LOCK, closing(self._pdf[number]) as page:
            _check_size(*(side * _SCALE for side in page.get_size()))
            with closing(page.render(scale=_SCALE, grayscale=True)) as bitmap:
                picture: Image.Image = bitmap.to_pil().copy()
        return picture

    def close(self) -> None:
        with PDFIUM_LOCK:
            self._pdf.close()


class _ImagePages:
    def __init__(self, file: BinaryIO) -> None:
        self._image = Image.open(file, formats=_FORMATS)
        # Scanners write pages as a TIFF's frames. Other formats' frames are an animation or a preview.
        self.count: int = getattr(self._image, "n_frames", 1) if self._image.format == "TIFF" else 1

    def picture(self, number: int) -> Image.Image:
        self._image.seek(number)
        _check_size(*self._image.size)
        try:
            self._image.load()
        except OSError as error:
            raise StageError(f"it is truncated or damaged: {error}") from None
        picture = ImageOps.exif_transpose(self._image)
        if picture.mode.startswith("I"):  # 16 bits a pixel, which `convert` would clip and not scale.
            return picture.convert("I").point(lambda level: level / 256).convert("L")
        if picture.has_transparency_data:
            picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
        return picture.convert("L" if picture.mode in ("1", "L") else "RGB")

    def close(self) -> None:
        self._image.close()


def _check_size(width: float, height: float) -> None:
    if width * height > MAX_PIXELS:
        raise StageError(f"a page of {width:,.0f} by {height:,.0f} pixels is past the limit of {MAX_PIXELS:,} pixels")
