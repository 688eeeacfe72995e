from lucille import ConfigError, Document, Encoding, PairedFields, ReadsFiles, Stage, StageError, UpdateMode, setting
from lucille.java import plain_spaces, read_dictionary


class DictionaryLookup(PairedFields, ReadsFiles, Stage):
    """Looks up whole values in a dictionary file, and writes what it gives for them.

    Each line holds a term and then its payloads, as CSV with no header: `CH,Switzerland,Suisse`. A term alone is its
    own payload. If a term is listed twice, the later line counts. Values that are not listed give nothing.

    Example:
        { class: DictionaryLookup, source: [country_code], dest: [country], dictPath: "countries.csv" }
    """

    stateless = True

    dict_path: str
    """The dictionary file."""
    encoding: Encoding = "utf-8"
    """The file's encoding, unless it has a byte-order mark."""
    separator: str | None = setting(None, min_length=1, max_length=1)
    """What separates its cells. By default a comma, unless most terms are followed by a semicolon or a tab."""
    use_payloads: bool = True
    """Whether to write a term's payloads. If not, the value that was found is written."""
    ignore_case: bool = False
    """Whether values and terms are compared in lower case."""
    set_only: bool = False
    """Whether the file is a plain list of terms, and `dest` is set to whether all values are among them."""
    use_any_match: bool = False
    """With `setOnly`: whether one listed value is enough."""
    ignore_missing_source: bool = False
    """With `setOnly`: whether an absent source counts as true."""

    def __post_init__(self) -> None:
        if self.set_only and self.update_mode is not UpdateMode.OVERWRITE:
            raise ConfigError('must be "overwrite" where "setOnly" is true', at="updateMode")
        self._sources_by_dest = {dest: [source for source, to in self.pairs if to == dest] for dest in self.dest}

    def start(self) -> None:
        key = ("DictionaryLookup", self.dict_path, self.encoding, self.separator, self.ignore_case, self.set_only)
        self._payloads = self.context.shared((*key, self.fetcher_class), self._load)

    def _load(self) -> dict[str, tuple[str, ...]]:
        payloads: dict[str, tuple[str, ...]] = {}
        replaced = []
        for term, *rest in read_dictionary(
            self.context.open, self.dict_path, encoding=self.encoding, separator=self.separator
        ):
            if rest and self.set_only:
                raise StageError(
                    f'"{self.dict_path}" has more cells after "{term}", but "setOnly" takes one term a line. '
                    "Put a term that holds a separator in quotes"
                )
            key = term.lower() if self.ignore_case else term
            if rest and payloads.get(key, tuple(rest)) != tuple(rest):
                replaced.append(term)
            payloads[key] = tuple(rest) or (term,)
        if replaced:
            self.context.warn(
                f'"{self.dict_path}" lists {len(replaced)} terms again with other payloads, such as "{replaced[0]}". '
                "The later line counts; to get both, put them on one line"
            )
        return payloads

    def process_document(self, doc: Document) -> None:
        if self.set_only:
            self._test_membership(doc)
            return
        for source, dest in self.pairs:
            found = [key for key in self._keys(doc, source) if key in self._payloads]
            if self.use_payloads:
                found = [payload for key in found for payload in self._payloads[key]]
            doc.update(dest, self.update_mode, *found)

    def _test_membership(self, doc: Document) -> None:
        for dest, sources in self._sources_by_dest.items():
            listed = [key in self._payloads for source in sources for key in self._keys(doc, source)]
            present = [source for source in sources if source in doc]
            if not listed and any(doc.get_list(source) for source in present):
                continue  # There are only nulls, which say nothing either way.
            none_missed = self.ignore_missing_source or present == sources
            if self.use_any_match:
                doc[dest] = any(listed) if present else none_missed
            else:
                doc[dest] = all(listed) and none_missed

    def _keys(self, doc: Document, source: str) -> list[str]:
        values = list(map(plain_spaces, doc.get_string_list(source)))
        return [value.lower() for value in values] if self.ignore_case else values

    def fingerprint(self) -> str:
        return f"{self.context.hash_files([self.dict_path])} with plain spaces"
