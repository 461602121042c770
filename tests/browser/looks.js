// Returns what is wrong with the page's layout at the present width, in words.
() => {
  const faults = new Set();
  const width = document.documentElement.clientWidth;
  const name = (element) => `${element.tagName.toLowerCase()}.${element.className} “${(element.value || element.placeholder || element.textContent).slice(0, 50)}”`;
  const isShown = (element) => element.checkVisibility({ visibilityProperty: true }) && element.getBoundingClientRect().width > 1;
  const scrolls = (element) => element && (getComputedStyle(element).overflowX === "auto" || scrolls(element.parentElement));
  const ruler = document.createElement("canvas").getContext("2d");
  if (document.documentElement.scrollWidth > width) faults.add("the page scrolls sideways");

  for (const element of document.querySelectorAll("body *:not(.js-plotly-plot *, svg *, script)")) {
    if (!isShown(element)) continue;
    const style = getComputedStyle(element);
    const box = element.getBoundingClientRect();
    const isControl = element.matches("a[href], button, input");
    const texts = [...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
    if ((isControl || texts.length) && (box.right > width + 1 || box.left < -1) && !scrolls(element)) faults.add(`off screen: ${name(element)}`);

    if (element.matches("input")) {
      // What the user types may be longer than its field. A choice or a hint that we offer may not.
      const text = element.value ? element.matches("[aria-haspopup]") && element.value : element.placeholder;
      ruler.font = `${style.fontWeight} ${style.fontSize} ${style.fontFamily}`;
      const room = element.clientWidth - parseFloat(style.paddingLeft) - parseFloat(style.paddingRight);
      if (text && ruler.measureText(text).width > room + 1) faults.add(`cut off: ${name(element)}`);
    } else if (["hidden", "clip"].includes(style.overflowX) && element.textContent.trim() && !element.matches("textarea")) {
      if (element.scrollWidth > element.clientWidth + 1 || element.scrollHeight > element.clientHeight + 2) faults.add(`cut off: ${name(element)}`);
    } else if (texts.length && element.matches("h1, h2, h3, .button, .value") && element.scrollWidth > element.clientWidth + 2) {
      faults.add(`spills over: ${name(element)}`);
    }

    for (const text of texts) {
      const range = new Range();
      range.selectNodeContents(text);
      if (range.getClientRects().length < 2) continue;
      for (const { 0: word, index } of text.data.matchAll(/(?<!\S)\p{L}{2,14}(?![\p{L}\p{N}_])/gu)) {
        range.setStart(text, index);
        range.setEnd(text, index + word.length);
        if (new Set([...range.getClientRects()].map(({ top }) => Math.round(top))).size > 1) faults.add(`a broken word: ${name(element)}`);
      }
    }
  }

  for (const text of document.querySelectorAll(".js-plotly-plot text")) {
    const [box, frame] = [text, text.closest(".js-plotly-plot")].map((part) => part.getBoundingClientRect());
    if (box.width && (box.left < frame.left - 2 || box.right > frame.right + 2)) faults.add(`cut off in a chart: “${text.textContent}”`);
  }
  return [...faults];
}
