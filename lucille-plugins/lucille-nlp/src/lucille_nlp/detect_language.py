import math
import re
from importlib.metadata import version

from py3langid.langid import MODEL_FILE, LanguageIdentifier  # type: ignore[import-untyped]

from lucille import Document, FieldName, Stage, StageError, UpdateMode, setting

_JAVAS_LANGUAGES = (
    "af ar bg bn cs da de el en es et fa fi fr gu he hi hr hu id it ja kn ko lt lv mk ml mr ne nl no pa pl pt ro ru sk "
    "sl so sq sv sw ta te th tl tr uk ur vi zh"
)
_ADDRESSES = re.compile(r"https?://[!-~]+|(?<![\w.+-])[\w.+-]{1,64}@[\w.-]+", re.ASCII)
# The model shares its belief among related languages, and gives 0.9 for plain Danish. Raised to this power, its
# figures are on the scale that `minProbability` has in Java: clear text passes 0.95, and a jumble does not.
_SHARPNESS = 3


class DetectLanguage(Stage):
    """Labels documents with the language of their text.

    It writes a code such as `en`, `de`, `zh-cn` or `zh-tw`, and a confidence of at most 0.99. Text that is too short,
    has no letters or is not clearly in one language gets neither. URLs and e-mail addresses do not count.

    Example:
        { class: DetectLanguage, source: [title, body], languageField: language }
    """

    stateless = True

    source: list[str] = setting(min_length=1)
    """Fields whose values, joined by spaces, are the text."""
    language_field: FieldName
    """Field for the code."""
    language_confidence_field: FieldName = "languageConfidence"
    """Field for the confidence."""
    min_length: int = 50
    """The least number of characters worth looking at."""
    max_length: int = setting(10_000, ge=0)
    """How many characters, from the start, are looked at."""
    min_probability: float = 0.95
    """The least confidence that is written."""
    languages: list[str] = setting(_JAVAS_LANGUAGES.split(), min_length=1)
    """The languages to choose from. Fewer make short texts surer; the model knows about 140. Chinese is `zh`."""
    update_mode: UpdateMode = UpdateMode.OVERWRITE
    """What to do where one of the two fields is already there."""

    def start(self) -> None:
        self._model = self.context.shared(("DetectLanguage", *self.languages), self._load)

    def _load(self) -> LanguageIdentifier:
        model = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
        if unknown := [code for code in self.languages if code not in model.labels]:
            raise StageError(f'"languages" has {", ".join(unknown)}; the model knows {" ".join(sorted(model.labels))}')
        model.set_languages(self.languages)
        return model

    def process_document(self, doc: Document) -> None:
        text = " ".join(value for name in self.source for value in doc.get_string_list(name))
        if len(text) < self.min_length:
            return
        text = _ADDRESSES.sub(" ", text[: self.max_length])
        if not any(map(str.isalpha, text)):
            return
        ranking = self._model.rank(text)
        language, best = ranking[0]
        confidence = 1 / sum((probability / best) ** _SHARPNESS for _, probability in ranking)
        if confidence >= self.min_probability:
            doc.update(self.language_field, self.update_mode, _chinese_script(text) if language == "zh" else language)
            doc.update(self.language_confidence_field, self.update_mode, min(math.floor(confidence * 100) / 100, 0.99))

    def fingerprint(self) -> str:
        return version("py3langid")


def _chinese_script(text: str) -> str:
    """Simplified or traditional, by which script's national character set holds more of the text."""
    simplified, traditional = (len(text.encode(charset, "ignore")) for charset in ("gb2312", "big5"))
    return "zh-tw" if traditional > simplified else "zh-cn"
