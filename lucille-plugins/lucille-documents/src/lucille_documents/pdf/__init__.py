"""Reads PDF. liteparse finds the reading order and the tables; paragraphs and headings are made here, from lines."""

from lucille_documents.pdf.reader import read_pdf

__all__ = ["read_pdf"]
