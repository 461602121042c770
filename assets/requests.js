// Dash says nothing when a callback's request fails. Here every failure is shown, and Dash is told that nothing
// changed, so that it switches polling back on and the next request goes out as usual.
(() => {
  const send = window.fetch;
  const PATIENCE_MS = { poll: 20_000, other: 120_000 };
  const CONSEQUENCES = {
    page: "The page could not be loaded, so this is still the one from before.",
    press: "This may not have been done. Look at the page again before you repeat it.",
    poll: "What you see may be out of date. Casecast keeps trying.",
    other: "What you see may be out of date.",
  };
  const notice = () => document.getElementById("failure");

  function show(kind, text, label, act) {
    if (!notice() || (kind === "poll" && notice().dataset.kind)) return;
    const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
    const offer = act ? [make("button", { textContent: label, className: "button", onclick: act })] : [];
    const close = make("button", { textContent: "Dismiss", className: "button quiet", onclick: () => clear(kind) });
    notice().replaceChildren(make("p", { textContent: text }), ...offer, close);
    notice().dataset.kind = kind;
  }

  // A poll that gets through does not make up for a press or a page that did not.
  function clear(kind) {
    if (!notice()?.dataset.kind || (kind !== "page" && kind !== "press" && notice().dataset.kind !== kind)) return;
    notice().replaceChildren();
    delete notice().dataset.kind;
  }

  async function answerTo(url, options, patience) {
    let response, body;
    try {
      response = await send(url, { ...options, signal: AbortSignal.timeout(patience) });
      body = await response.text();
    } catch {
      throw new Error("Casecast cannot be reached.");
    }
    const type = response.headers.get("Content-Type") ?? "";
    if (response.status === 401) location.reload(); // The login has ended. This leads to the sign-in form and back.
    if (response.status === 204 || (response.ok && type.includes("json"))) return new Response(body || null, response);
    throw new Error(type.startsWith("text/plain") ? body.slice(0, 500) : `The server answered with an error (${response.status}).`);
  }

  window.fetch = async (url, options) => {
    if (!String(url).includes("/_dash-update-component")) return send(url, options);
    const { inputs, changedPropIds } = JSON.parse(options.body);
    const buttons = inputs.flat().filter(({ property, value }) => property === "n_clicks" && value);
    const pressed = buttons.length && changedPropIds.find((id) => id.endsWith(".n_clicks"));
    const isPoll = changedPropIds.some((id) => id.endsWith(".n_intervals"));
    const kind = inputs[0]?.id === "wanted" ? "page" : pressed ? "press" : isPoll ? "poll" : "other";
    const button = pressed ? document.getElementById(pressed.replace(/\.n_clicks$/, "")) : null;
    button?.setAttribute("aria-busy", "true");
    try {
      const response = await answerTo(url, options, PATIENCE_MS[kind] ?? PATIENCE_MS.other);
      clear(kind);
      return response;
    } catch ({ message }) {
      const { go, here, stay } = dash_clientside.casecast;
      const wanted = kind === "page" ? inputs[0].value : null;
      if (wanted === null) show(kind, `${message} ${CONSEQUENCES[kind]}`);
      else if (wanted === here()) {
        stay();
        show(kind, `${message} ${CONSEQUENCES.page}`, "Try again", () => go(wanted));
      }
      return new Response(null, { status: 204 });
    } finally {
      button?.removeAttribute("aria-busy");
    }
  };

  // Charts and some controls fetch their scripts when they are first drawn.
  const noteMissingScript = ({ target }) =>
    target.src && target.tagName === "SCRIPT" && show("script", "Part of the page could not be loaded.", "Reload", () => location.reload());
  addEventListener("error", noteMissingScript, { capture: true });
})();
