// The address is the only state. Links change it without a reload, and the server draws the page from it.
(() => {
  const here = () => location.pathname + location.search;
  const draw = () => hasStarted && dash_clientside.set_props("wanted", { data: here() });
  let hasStarted = false;
  let drawn = null;
  let drawnProject = null;
  let lastUsed = null;

  function push(address) {
    if (address !== here()) history.pushState(null, "", address);
  }

  function withParameters(values) {
    const url = new URL(location.href);
    for (const [name, value] of Object.entries(values)) {
      if (value) url.searchParams.set(name, value);
      else url.searchParams.delete(name);
    }
    return url.pathname + url.search;
  }

  function go(address) {
    if (!address) return;
    push(address);
    draw();
  }

  // Links move when a page is redrawn, so the keyboard's place is found again by its region and its text.
  const nameOf = (link) => (link.querySelector(".label") ?? link).textContent;

  function restoreFocus() {
    if (!lastUsed) return;
    const links = document.getElementById(lastUsed.region)?.querySelectorAll("a[href]") ?? [];
    [...links].find((link) => nameOf(link) === lastUsed.name)?.focus({ preventScroll: true });
    lastUsed = null;
  }

  addEventListener("popstate", draw);

  document.addEventListener("keydown", ({ key, target }) => {
    if (key === "Enter" && target.id === "find-case") go(withParameters({ find: target.value.trim(), page: "" }));
  });

  // The nearest button of the field's own form: the main one, or the only one.
  function senderOf(field) {
    const form = field.id.startsWith("{") && JSON.parse(field.id).form;
    const selector = `button[data-form="${form}"]:not(.quiet)`;
    const buttons = [...(field.closest(`:has(${selector})`)?.querySelectorAll(selector) ?? [])];
    const own = buttons.length === 1 ? buttons[0] : buttons.find((button) => button.matches(".primary"));
    return own ?? field.closest(".form")?.querySelector("button.primary");
  }

  // On a narrow screen the navigation is folded away until it is asked for.
  document.addEventListener("click", ({ target }) => {
    const unfold = document.getElementById("unfold");
    if (target.closest("#unfold, #navigation a")) unfold.ariaExpanded = unfold.contains(target) && unfold.ariaExpanded !== "true";
  });

  // Enter in a field presses its form's main button. In a list of choices it picks one.
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || !event.target.matches("input:not([aria-haspopup])")) return;
    const button = senderOf(event.target);
    if (!button) return;
    event.preventDefault();
    setTimeout(() => button.click(), 100); // The field hands Dash its value a moment after the last key.
  });

  // A menu's items are plain links, so it neither closes when one is chosen nor moves between them.
  document.addEventListener("click", ({ target }) => {
    const menu = target.closest(".menu a")?.closest(".menu");
    const opener = menu && document.getElementById(menu.getAttribute("aria-labelledby"));
    opener?.focus();
    opener?.click();
  });

  function moveInMenu(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || !event.target.matches(".menu a")) return;
    event.preventDefault();
    event.stopPropagation();
    const items = [...event.target.closest(".menu").querySelectorAll("a")];
    items.at((items.indexOf(event.target) + step) % items.length).focus();
  }
  document.addEventListener("keydown", moveInMenu, { capture: true });

  // A link with a target or a download is left to the browser.
  document.addEventListener("click", (event) => {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    const row = getSelection().isCollapsed && !event.target.closest("button, input, .tick") && event.target.closest("tr.case");
    const link = event.target.closest("a[href]") ?? (row && row.querySelector("a[href]"));
    if (!link || link.origin !== location.origin || link.target || link.hasAttribute("download")) return;
    event.preventDefault();
    const byKeyboard = event.detail === 0 && !link.closest(".menu");
    lastUsed = byKeyboard ? { region: link.parentElement.closest("[id]").id, name: nameOf(link) } : null;
    go(link.pathname + link.search);
  });

  window.dash_clientside ??= {};
  dash_clientside.casecast = {
    ...dash_clientside.casecast,
    here,
    withParameters,
    go,
    follow(address) {
      hasStarted = true;
      if (address) push(address);
      // An address without a project means the first, which may be another by now.
      else if (drawnProject && document.body.dataset.drawn === here()) history.replaceState(null, "", withParameters({ project: drawnProject }));
      return here();
    },
    // After a failed request, the address goes back to that of the page which is still shown.
    stay() {
      if (document.body.dataset.drawn) history.replaceState(null, "", document.body.dataset.drawn);
      dispatchEvent(new Event("casecast:stayed"));
    },
    arrive(page) {
      if (!page) return;
      const { asked, address, title, project } = page;
      if (asked !== address && asked === here()) history.replaceState(null, "", address);
      drawnProject = project;
      document.title = title;
      if (address.split("?")[0] !== drawn?.split("?")[0]) scrollTo(0, 0);
      drawn = address;
      requestAnimationFrame(() => {
        restoreFocus();
        document.body.dataset.drawn = address;
      });
    },
    noteSearch(search) {
      history.replaceState(null, "", withParameters({ search }));
      document.body.dataset.drawn = here();
    },
  };
})();

// The server has matched a filter's values against what was typed, and "5000" should keep "5,000 or more".
window.dashMantineFunctions = { ...window.dashMantineFunctions, asOffered: ({ options }) => options };
