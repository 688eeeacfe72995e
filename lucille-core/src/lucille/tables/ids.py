"""Makes a record's id from its values."""

import logging
import uuid
from collections.abc import Sequence

from lucille import ConfigError
from lucille.java import StringFormat

log = logging.getLogger("lucille.file_handlers")


_warned: set[uuid.UUID] = set()
"""The rules that have warned in this process. A lane gets a new copy of a rule with each split."""


class IdRule:
    """Makes ids by `idField`, `idFields`, `docIdFormat` and `docIdPrefix`. Without `fields` the handler decides."""

    def __init__(self, prefix: str, id_field: str | None, id_fields: Sequence[str], id_format: str | None) -> None:
        self.prefix = prefix
        self.fields = [id_field] if id_field is not None else list(id_fields)
        self.format = None
        self._key = uuid.uuid4()
        if self.fields and id_format is not None:
            try:
                self.format = StringFormat(id_format)
                self.format.format(self.fields)
            except ValueError as error:
                raise ConfigError(str(error), at="docIdFormat") from None

    def make(self, values: Sequence[str]) -> str:
        """The id for the values of `fields`. It is empty if they all are."""
        if not any(values):
            return ""
        doc_id = self.prefix + (self.format.format(values) if self.format else "_".join(values))
        if not all(values) and self._key not in _warned:
            _warned.add(self._key)
            log.warning('The id "%s" has an empty part (from %s), as later ones may', doc_id, ", ".join(self.fields))
        return doc_id

    def explain_empty(self) -> str:
        return f"it has no id, as there is no value for {', '.join(self.fields) or 'id'}"
