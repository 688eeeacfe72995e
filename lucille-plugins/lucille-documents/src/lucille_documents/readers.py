"""Chooses the reader for a format. Each is imported for the first file that needs it."""

from lucille_documents import formats, text
from lucille_documents.reading import File, Reading


def read_file(file: File, media: str, encoding: str) -> Reading | None:
    """None for a format that has no reader here. `encoding` is for text that states none."""
    match media:
        case formats.PDF:
            from lucille_documents.pdf import read_pdf

            return read_pdf(file.content)
        case formats.DOCX | formats.PPTX:
            from lucille_documents.office import read_slides, read_word

            return read_word(file.content) if media == formats.DOCX else read_slides(file.content)
        case formats.XLSX:
            from lucille_documents.workbook import read_workbook

            return read_workbook(file.content)
        case formats.ODT | formats.ODP | formats.ODS:
            from lucille_documents.opendocument import read_opendocument

            return read_opendocument(file.content)
        case formats.HTML:
            from lucille_documents.html import read_html

            return read_html(file, encoding)
        case formats.MAIL:
            from lucille_documents.mail import read_mail

            return read_mail(file.content, encoding)
        case formats.MARKDOWN | formats.TEXT:
            return text.read_markdown(text.decode(file.content, file.charset, encoding))
        case formats.CSV:
            return text.read_csv(file, encoding)
    if media in formats.IMAGES:
        return Reading([""], scans={0: [file.content]})
    if formats.is_source_text(media):
        return text.read_source(text.decode(file.content, file.charset, encoding))
    return None
