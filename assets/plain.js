// Draws the HTML that dashboard/frame/packing.py has packed. React then changes only the elements that differ.
window.casecast = {
  ...window.casecast,
  Plain({ tree, children }) {
    const kept = [children ?? []].flat();

    function element(node) {
      if (!Array.isArray(node)) return node;
      const [tag, attributes, ...inner] = node;
      if (!attributes) return kept[tag];
      const safe = attributes.href ? { ...attributes, href: dash_clientside.clean_url(attributes.href) } : attributes;
      return React.createElement(tag, safe, ...inner.map(element));
    }

    return React.createElement(React.Fragment, null, ...tree.map(element));
  },
};
