"""The XPathExtractor stage."""

from lxml import etree

from lucille import ConfigError, Document, FieldName, Stage, StageError
from lucille.java import as_text
from lucille_xml.trees import TreeParser
from lucille_xml.xpath import XPath


class XPathExtractor(Stage):
    """Copies the results of XPath 1.0 expressions out of a field that holds XML.

    The text of each selected node is added to each field that is listed for the expression. An expression that
    computes a value, such as `count(//tag)`, adds that value as text. Namespaces need no declaring: `title` finds
    `<dc:title>` too, and `dc:title` finds only that.

    A document whose XML is malformed fails.

    Example:
        {
          class: XPathExtractor
          fieldMapping {
            "/book/title": [title]
            "//author/@name": [authors, people]
          }
        }
    """

    stateless = True

    field_mapping: dict[str, list[FieldName]]
    """Each expression, in quotes, with the fields that get its results."""
    xml_field: str = "xml"
    """The field that holds the XML, as text or as a file's bytes."""

    def __post_init__(self) -> None:
        try:
            self._paths = [(XPath(path, from_document=True), fields) for path, fields in self.field_mapping.items()]
        except ValueError as error:
            raise ConfigError(str(error), at="fieldMapping") from None

    def start(self) -> None:
        self._parser = TreeParser()

    def process_document(self, doc: Document) -> None:
        for value in doc.get_list(self.xml_field):
            if isinstance(value, bytes):
                self._extract(doc, value)
            elif value is not None and (text := as_text(value)).strip():
                self._extract(doc, text)

    def _extract(self, doc: Document, xml: str | bytes) -> None:
        try:
            root, namespaces = self._parser.parse(xml)
            for path, fields in self._paths:
                for text in path.texts(root, namespaces=namespaces):
                    for field in fields:
                        doc.set_or_add(field, text)
        except (etree.XMLSyntaxError, etree.XPathError) as error:
            raise StageError(f'cannot read the XML in "{self.xml_field}": {error}') from None

    def fingerprint(self) -> str:
        return "malformed XML fails"
