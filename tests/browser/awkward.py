"""A log in which every name starts with HTML, an entity, a quote, a formula sign and a path, up to a mark."""

import re

MARK = "§"
PREFIX = f'=<b>&lt;"../{MARK}'

# Everything that a reader can come to see: text, tooltips, inputs, and the labels on a map's canvas.
SHOWN = """() => {
  const texts = [document.title];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    if (!walker.currentNode.parentElement.closest("script, style")) texts.push(walker.currentNode.data);
  }
  for (const element of document.body.querySelectorAll("*")) {
    texts.push(...["title", "data-tip", "aria-label"].map((name) => element.getAttribute(name) ?? ""));
    if (element.matches("input:not([type=hidden])")) texts.push(element.value);
    texts.push(...(element._cyreg?.cy.elements().map((part) => part.style("label")) ?? []));
  }
  return texts;
}"""


def awkward(name):
    return f"{PREFIX}{name}"


def made_awkward(export):
    texts = [name for name in export if export[name].dtype.kind == "O"]
    named = export.assign(**{name: export[name].map(awkward, na_action="ignore") for name in texts})
    return named.rename(columns=awkward)


def count_as_typed(texts):
    """Return how many awkward names there are, after checking that none was escaped, stripped or interpreted."""
    marked = [text for text in texts if MARK in text]
    assert [text for text in marked if re.search(f"(?<!{re.escape(PREFIX[:-1])}){MARK}", text)] == []
    return sum(text.count(MARK) for text in marked)


def names_on(page):
    return count_as_typed(page.evaluate(SHOWN))
