"""Java's dialects, for components that read what a Java Lucille config says."""

from lucille.java.date_pattern import DatePattern
from lucille.java.dictionary import lower_each, plain_spaces, read_dictionary, read_lines
from lucille.java.pattern import Pattern, Replacement
from lucille.java.string_format import StringFormat
from lucille.java.text import TRIMMED, as_text, format_double, format_instant, is_blank, to_float32, trim
from lucille.java.zones import time_zone

__all__ = [
    "TRIMMED",
    "DatePattern",
    "Pattern",
    "Replacement",
    "StringFormat",
    "as_text",
    "format_double",
    "format_instant",
    "is_blank",
    "lower_each",
    "plain_spaces",
    "read_dictionary",
    "read_lines",
    "time_zone",
    "to_float32",
    "trim",
]
