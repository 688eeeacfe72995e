import io
import zipfile

import pytest
from PIL import Image, ImageDraw, ImageFont

from lucille import Document
from lucille_documents.stage import ReadDocument
from lucille_testing import process, start_stage


@pytest.fixture
def read():
    """Reads some content as a file of the given name, without OCR or Tika unless the settings say so."""

    def read(name, content, fields=None, **settings):
        content = content.encode() if isinstance(content, str) else content
        doc = Document("d", fields, file_path=f"file:///docs/{name}", file_content=content)
        process(start_stage(ReadDocument, **{"ocr": False, "use_tika": False, **settings}), doc)
        return doc

    return read


@pytest.fixture
def zipped():
    def zipped(members):
        with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return file.getvalue()

    return zipped


@pytest.fixture
def picture():
    """A PNG file that shows the words "Harbour closed today"."""
    image = Image.new("L", (900, 200), "white")
    ImageDraw.Draw(image).text((40, 60), "Harbour closed today", font=ImageFont.load_default(64))
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
