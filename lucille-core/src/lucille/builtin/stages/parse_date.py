from collections.abc import Iterator
from datetime import datetime

from pydantic import field_validator

from lucille import ConfigError, Document, Fields, FieldStage, PairedFields, Settings, UpdateMode, setting
from lucille.builtin.stages.date_formatters import FORMATTERS
from lucille.java import DatePattern, as_text, format_instant, time_zone

_JAVA_PACKAGE = "com.kmwllc.lucille.stage.dateformatters."
_CACHE_SIZE = 40_000  # A century of days, in about 6 MB.
_LONGEST_CACHED = 40


class DateFormatter(Settings):
    """One of the ready-made readers of dates."""

    class_name: str = setting(key="class")
    """`DateMonthStrFormatter` finds `March 5, 2024` anywhere in a value, and `DatePipeFormatter` `2024|3|5`.
    `DateTwoYearsFormatter` finds `2018/2019`, and takes the first year. `DateYearOnlyFormatter` reads a value that is
    only a year, and `UnixTimestampFormatter` one that is milliseconds since 1970."""

    @field_validator("class_name")
    @classmethod
    def _check_known(cls, name: str) -> str:
        if (short := name.removeprefix(_JAVA_PACKAGE)) not in FORMATTERS:
            raise ValueError(f"must be one of {', '.join(FORMATTERS)}")
        return short


class ParseDate(PairedFields, FieldStage):
    """Turns dates into ISO 8601 instants in UTC, such as `2024-03-05T14:00:00Z`.

    A value is read by the first pattern that fits all of it, else by the first that fits its start, else by the
    first formatter that can. A start does not fit if the rest would change the instant: more digits of the year, or
    `PM` or another offset after a time. Values that nothing reads, such as 30 February, are left out, and counted in
    the run's summary. If the destination is the source and no value is read, the field is removed.

    Example:
        { class: ParseDate, source: [released], dest: [released], formatStrs: ["dd/MM/yyyy"], timeZoneId: UTC }
    """

    stateless = True

    format_strs: list[DatePattern] = []
    """Patterns in the letters of Java's DateTimeFormatter. A missing month or day is 1, and a missing time 0.
    `yy` is a year from 2000 to 2099, and a `'Z'` at the end means UTC."""
    formatters: list[DateFormatter] = []
    """Ready-made readers, each as `{ class: Name }`."""
    time_zone_id: str | None = None
    """The zone of dates that name none, such as `Europe/Paris`, `UTC` or `+05:30`. The default is the machine's."""

    def __post_init__(self) -> None:
        try:
            self._zone = None if self.time_zone_id is None else time_zone(self.time_zone_id)
        except ValueError as error:
            raise ConfigError(str(error), at="timeZoneId") from None
        self._readers = [
            *(pattern.parse for pattern in self.format_strs),
            *(pattern.parse_start for pattern in self.format_strs),
            *(FORMATTERS[formatter.class_name]() for formatter in self.formatters),
        ]
        self._cache: dict[str, str] = {}
        self._has_warned = False

    def process_fields(self, batch: Iterator[Fields]) -> None:
        pairs, known, overwrites = self.pairs, self._cache.get, self.update_mode is UpdateMode.OVERWRITE
        for fields in batch:
            for source, dest in pairs:
                if overwrites and type(value := fields.get(source)) is str and (instant := known(value)):
                    fields[dest] = instant
                else:
                    self._parse(Document.wrap(fields), source, dest)

    def fingerprint(self) -> str:
        return "no wrong instants"

    def _parse(self, doc: Document, source: str, dest: str) -> None:
        if values := [value for value in doc.get_list(source) if value is not None]:
            if instants := [instant for value in values if (instant := self._to_instant(value))]:
                doc.update(dest, self.update_mode, *instants)
            elif dest == source:
                del doc.fields[source]

    def _to_instant(self, value: object) -> str | None:
        if isinstance(value, datetime):
            return format_instant(value if value.tzinfo else value.replace(tzinfo=self._zone).astimezone())
        if isinstance(value, dict | list):
            self.context.count("values that are no date")
            return None
        text = as_text(value)
        return self._cache.get(text) or self._read(text)

    def _read(self, text: str) -> str | None:
        for read in self._readers:
            if instant := read(text, self._zone):
                if len(self._cache) >= _CACHE_SIZE:
                    self._cache.clear()
                if len(text) <= _LONGEST_CACHED:
                    self._cache[text] = instant
                return instant
        if text != text.strip():
            return self._read(text.strip())
        if text:
            self.context.count("values that are no date")
            if not self._has_warned:
                self._has_warned = True
                self.context.log.warning("No pattern reads %.60r as a date. Such values are left out and counted", text)
        return None
