// One tooltip serves every element with a data-tip, on hover and on focus. Its text is never read as HTML.
(() => {
  const EDGE = 8;
  const tooltip = Object.assign(document.createElement("div"), { id: "tooltip", role: "tooltip", hidden: true });
  document.body.append(tooltip);

  function show(event) {
    const owner = event.target.closest?.("[data-tip]");
    tooltip.hidden = !owner;
    if (!owner) return;
    tooltip.textContent = owner.dataset.tip;
    const box = owner.getBoundingClientRect();
    const below = box.bottom + EDGE;
    const left = Math.min(box.left, document.documentElement.clientWidth - tooltip.offsetWidth - EDGE);
    const top = below + tooltip.offsetHeight < innerHeight ? below : box.top - tooltip.offsetHeight - EDGE;
    Object.assign(tooltip.style, { left: `${left + scrollX}px`, top: `${top + scrollY}px` });
  }

  const hide = () => (tooltip.hidden = true);
  document.addEventListener("mouseover", show);
  document.addEventListener("focusin", show);
  document.addEventListener("focusout", hide);
  document.addEventListener("click", (event) => event.target.closest("a") && hide());
  document.addEventListener("keydown", (event) => event.key === "Escape" && hide());
})();
