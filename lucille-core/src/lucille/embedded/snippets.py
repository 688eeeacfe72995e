"""Snippets: the part of a document's text that a hit shows, with the places where it matches."""

import dataclasses
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from lucille.components.search import Hit
from lucille.embedded.analyzer import Analyzer, Token
from lucille.embedded.keywords import Phrase, parse
from lucille.embedded.texts import Recipe, TextFinder

SNIPPET_LENGTH = 240
_LEAD = 60
_MOST_CHARACTERS_READ = 2_000_000
_MAIN_FIELDS = ("text", "body", "content")
# Control characters could drive a terminal. Private ones are mostly a symbol font's bullets.
_SPACE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ue000-\uf8ff]+")
# A passage's first lines repeat its headings, and the line under a table's header says nothing.
_HEADINGS_AND_RULES = re.compile(r"\A(?:#{1,6} .*\n+)+|^\|[ :|-]+$", re.MULTILINE)
_MIME_TYPE = r"(?:application|audio|font|image|message|multipart|text|video)/[\w.+-]+(?:; ?\w+=\S+)*"
_TIMESTAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(?:Z|[+-][\d:]+)?"
_NO_PROSE = re.compile(f"{_MIME_TYPE}|{_TIMESTAMP}")

Span = tuple[int, int]


def with_snippet(hit: Hit, query: str, recipe: Recipe) -> Hit:
    """The hit with one line from the best part of its text, or from the start if no word of the query is there.

    It needs only the hit's fields, so it serves for any index.
    """
    finder = TextFinder(recipe)
    keywords = parse(query, [recipe.language])
    phrases = {*keywords.words, *keywords.minor}
    fields = {name: value for name, value in hit.fields.items() if not _names_a_model(name, value)}
    is_passage = "citation" in fields and isinstance(fields.get("text"), str)
    if is_passage:  # Its title and headings are shown apart from the snippet.
        fields["text"] = _HEADINGS_AND_RULES.sub("", fields["text"]) or fields["text"]
    title, body, labels = map(_one_line, finder.texts(fields))
    main = _one_line(finder.texts({name: fields.get(name) for name in _MAIN_FIELDS}).body)
    candidates = [main, body] if is_passage else [main, body, " — ".join(filter(None, [title, main or body]))]
    for text in dict.fromkeys(candidates):
        if spans := _matches(text, phrases, finder.analyzer):
            break
    else:
        text = main or body or title or labels
        spans = _matches(text, phrases, finder.analyzer) if text == labels else []
    snippet, highlights = _cut(text, spans)
    return dataclasses.replace(hit, snippet=snippet, highlights=highlights)


def _names_a_model(name: str, value: object) -> bool:
    """Whether a field looks like `embeddings_model`, which stays in a hit when its vector is taken out."""
    return name.endswith("_model") and "/" in str(value)


def _one_line(values: list[str]) -> str:
    prose = " ".join(value for value in values if not _NO_PROSE.fullmatch(value))[:_MOST_CHARACTERS_READ]
    return _SPACE.sub(" ", prose.replace("\N{SOFT HYPHEN}", "")).strip()


def _matches(text: str, phrases: set[Phrase], analyzer: Analyzer) -> list[Span]:
    """Where the text has the phrases, in order. Matches that overlap are one."""
    beginning_with = defaultdict(list)
    for phrase in phrases:
        beginning_with[phrase[0]].append(phrase)
    found = []
    for tokens in _runs_of_tokens(text, {term for phrase in phrases for term in phrase}, analyzer):
        terms = tuple(token.term for token in tokens)
        for at, term in enumerate(terms):
            for phrase in beginning_with.get(term, ()):
                if terms[at : at + len(phrase)] == phrase:
                    found.append((tokens[at].start, tokens[at + len(phrase) - 1].end))
    spans: list[Span] = []
    for start, end in sorted(found):
        if spans and start < spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def _runs_of_tokens(text: str, wanted: set[str], analyzer: Analyzer) -> Iterator[list[Token]]:
    """The tokens of each stretch of chunks that have a wanted term. The rest of a long text is only looked up."""
    chunks = re.finditer(r"\S+", text)
    for unwanted, run in itertools.groupby(chunks, lambda chunk: wanted.isdisjoint(analyzer[chunk[0]].split())):
        if not unwanted:
            yield [
                Token(term, chunk.start() + start, chunk.start() + end)
                for chunk in run
                for word in analyzer.words(chunk[0])
                for term, start, end in word.all_tokens()
            ]


def _cut(text: str, spans: list[Span]) -> tuple[str, tuple[Span, ...]]:
    start, end = _window(text, _best_start(text, spans))
    before, after = "…" if start else "", "…" if end < len(text) else ""
    shift = len(before) - start
    shown = tuple((max(a, start) + shift, min(b, end) + shift) for a, b in spans if a < end and b > start)
    return before + text[start:end] + after, shown


def _best_start(text: str, spans: list[Span]) -> int:
    """Where the first tight stretch with the most different matching words begins."""
    words = [text[start:end].lower().split() for start, end in spans]
    within: Counter[str] = Counter()
    best, most, first = 0, 0, 0
    for last, (_, end) in enumerate(spans):
        within.update(words[last])
        while first < last and (
            end - spans[first][0] > SNIPPET_LENGTH - _LEAD or all(within[word] > 1 for word in words[first])
        ):
            within -= Counter(words[first])
            first += 1
        if len(within) > most:
            best, most = spans[first][0], len(within)
    return best


def _window(text: str, first_match: int) -> Span:
    """A snippet's worth of text from a little before the match, cut between words where there are any."""
    start = max(0, min(first_match - _LEAD, len(text) - SNIPPET_LENGTH))
    end = min(len(text), start + SNIPPET_LENGTH)
    if start and (space := text.find(" ", start - 1, first_match)) >= 0:
        start = space + 1
    if end < len(text) and (space := text.rfind(" ", end - 30, end + 1)) >= 0:
        end = space
    return start, end
