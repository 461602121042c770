// Forms write what the user chooses into the draft, and the draft into the address, so that a reload loses nothing.
(() => {
  const { here, withParameters, go } = dash_clientside.casecast; // Dash loads navigation.js first, by its name.
  const currentDraft = () => dash_component_api.getLayout("draft").props.data;

  function withValue(text, path, value) {
    const draft = JSON.parse(text);
    const keys = path.split("/").slice(1).map(decodeURIComponent);
    const last = keys.pop();
    const holder = keys.reduce((outer, key) => (Object.hasOwn(outer, key) ? outer[key] : (outer[key] = {})), draft);
    if (value === null) delete holder[last];
    else holder[last] = value;
    return JSON.stringify(draft);
  }

  function save(draft, redraws) {
    // A page that is on its way was drawn without this change.
    const isDrawn = document.body.dataset.drawn === here();
    history.replaceState(null, "", withParameters({ draft }));
    if (redraws || !isDrawn) go(here());
    else document.body.dataset.drawn = here();
  }

  function whenDrawn(act) {
    const observer = new MutationObserver(() => {
      observer.disconnect();
      act();
    });
    observer.observe(document.body, { attributeFilter: ["data-drawn"] });
  }

  const showNewestKpi = () => [...document.querySelectorAll("[data-kpi]")].at(-1)?.scrollIntoView({ block: "nearest" });

  // What a button changed shows only once the page is drawn again. If that fails, it must not be saved unseen.
  let lastShown = null;
  addEventListener("casecast:stayed", () => {
    if (lastShown !== null) dash_clientside.set_props("draft", { data: lastShown });
    lastShown = null;
  });

  document.addEventListener("click", (event) => {
    const { sets, step } = event.target.closest("[data-sets], [data-step]")?.dataset ?? {};
    if (sets) {
      lastShown ??= currentDraft();
      whenDrawn(() => (lastShown = null));
      const draft = withValue(currentDraft(), ...JSON.parse(sets));
      dash_clientside.set_props("draft", { data: draft });
      if (event.target.closest(".offer")) whenDrawn(showNewestKpi);
      save(draft, true);
    } else if (step) {
      // A control that loses the focus to this click hands in its value first.
      setTimeout(() => {
        go(withParameters({ tab: step, draft: currentDraft() }));
        scrollTo(0, 0);
      }, 50);
    }
  });

  dash_clientside.casecast = {
    ...dash_clientside.casecast,
    edit(_, before) {
      let draft = before;
      let mustRedraw = false;
      for (const { prop_id, value } of dash_clientside.callback_context.triggered) {
        const { field, redraws, keeps_blank } = JSON.parse(prop_id.slice(0, prop_id.lastIndexOf(".")));
        const blank = keeps_blank ? "" : null;
        draft = withValue(draft, field, (value ?? "") === "" ? blank : value);
        mustRedraw ||= redraws;
      }
      if (draft === before) return dash_clientside.no_update;
      save(draft, mustRedraw);
      return draft;
    },
    noteUpload(path, id, restarts) {
      const { files } = JSON.parse(currentDraft());
      save(withValue(restarts ? JSON.stringify({ files }) : currentDraft(), path, id), true);
    },
  };
})();
