"""Takes the menus, banners and footers out of a page, by what its markup says they are."""

import re

from lxml import etree

Element = etree._Element

_TAGS = ("nav", "noscript", "dialog")
_PAGE_LEVEL_TAGS = ("header", "footer", "aside")
_ROLES = ("navigation", "banner", "contentinfo", "search", "menu", "menubar", "dialog")
_NAMES = re.compile(
    r"(?:^|[\s_-])(?:nav(?:bar|header|footer|igation)?|menu|breadcrumbs?|sidebar|footer|pagination|toc|share)"
    r"(?:$|[\s_-])",
    re.IGNORECASE,
)
_BANNER_NAMES = re.compile(r"navheader|navfooter|^(?:site-|page-)?footer$|cookie-?(?:banner|consent|notice)")
_DOCBOOK_BARS = ("navigation header", "navigation footer")  # Their links may be pictures, without any text.
_CONTAINERS = ("div", "ul", "ol", "table", "section", "p", "td")
_MAIN = etree.XPath(".//main | .//*[@role='main']")


def main_element(root: Element) -> Element | None:
    """The one element that the page marks as its main content."""
    found: list[Element] = [element for element in _MAIN(root) if _length(element)]
    return max(found, key=_length, default=None)


def own_content(root: Element) -> Element:
    """The main element or else the whole page, without its navigation."""
    main = main_element(root)
    content = root if main is None else main
    for element in [each for each in content.iterdescendants() if _is_navigation(each, within_main=main is not None)]:
        remove(element)
    return content


def remove(element: Element) -> None:
    """Empties the element. The text after it stays."""
    element.clear(keep_tail=True)


def _is_navigation(element: Element, within_main: bool) -> bool:
    if element.tag in _TAGS or element.get("role") in _ROLES:
        return element.find(".//h1") is None or _is_mostly_links(element)
    if element.tag in _PAGE_LEVEL_TAGS:
        if within_main or next(element.iterancestors("article", "section"), None) is not None:
            return _is_mostly_links(element) and element.find(".//h1") is None
        # A page's header may hold its title, and an aside a note.
        holds_content = element.tag == "aside" or element.find(".//h1") is not None
        return not holds_content or _is_mostly_links(element)
    if element.tag == "a":
        return "skip" in element.get("class", "") and element.get("href", "").startswith("#")
    if element.tag not in _CONTAINERS:
        return False
    names = f"{element.get('class', '')} {element.get('id', '')}".strip()
    if _BANNER_NAMES.search(element.get("class", "")) or element.get("id") == "footer":
        return element.tag != "section"
    if element.tag == "table" and element.get("summary", "").lower() in _DOCBOOK_BARS:
        return True
    # A section about menus may be named so too, and the index of a manual is its content.
    return bool(_NAMES.search(names)) and _is_mostly_links(element) and element.find(".//h1") is None


def _is_mostly_links(element: Element) -> bool:
    return 2 * sum(map(_length, element.iter("a"))) > _length(element)


def _length(element: Element) -> int:
    return sum(len(text.strip()) for text in element.itertext())
