// Stands between a click and a button that changes something: drops repeats, and asks before what cannot be undone.
(() => {
  const DOUBLE_CLICK_MS = 600;
  const SAME_SPOT_PX = 5;
  let last = null;
  let confirmed = null;

  function remember({ timeStamp, clientX, clientY, detail }, button) {
    last = { timeStamp, clientX, clientY, byPointer: detail > 0, id: button.id };
  }

  // By the second click of a double click, another row's button may have moved under the pointer.
  function repeatsLast(event, button) {
    if (!last || event.timeStamp - last.timeStamp > DOUBLE_CLICK_MS) return false;
    const distance = Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY);
    return (last.byPointer && event.detail > 0 && distance <= SAME_SPOT_PX) || Boolean(button?.id && button.id === last.id);
  }

  function ask({ id, dataset: { asks, verb } }) {
    const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
    const dialog = make("dialog", { className: "confirm", ariaLabel: asks, onclose: () => dialog.remove() });
    const keep = make("button", { className: "button", textContent: "Cancel", autofocus: true, onclick: () => dialog.close() });
    const goOn = make("button", { className: "button danger", textContent: verb });
    goOn.onclick = (event) => {
      // The page may have been drawn again while the question was open.
      const button = document.getElementById(id);
      if (button?.dataset.asks !== asks) {
        goOn.remove();
        dialog.firstChild.textContent = "The page has changed meanwhile, so nothing was done.";
        return;
      }
      dialog.close();
      confirmed = button;
      button.click();
      confirmed = null;
      remember(event, goOn);
    };
    dialog.onmousedown = (event) => event.stopPropagation(); // A popover would close, and hide the answer.
    dialog.append(make("p", { textContent: asks }), keep, goOn);
    document.body.append(dialog);
    dialog.showModal();
  }

  function check(event) {
    const button = event.target.closest("button[data-form], button[data-sets]");
    if (button && button === confirmed) return;
    const isSending = button?.dataset.form && document.querySelector(`[data-form="${button.dataset.form}"][aria-busy]`);
    const isDropped = isSending || repeatsLast(event, button);
    if (isDropped || button?.dataset.asks) {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
    if (!isDropped) last = null; // A click elsewhere, as on an option, makes the next press a new one.
    if (isDropped || !button) return;
    remember(event, button);
    if (button.dataset.asks) ask(button);
  }

  addEventListener("click", check, { capture: true });
  addEventListener("input", () => (last = null), { capture: true });

  window.dash_clientside ??= {};
  dash_clientside.casecast = {
    ...dash_clientside.casecast,
    tickAll(clicks, ticked, ids) {
      return clicks ? [...new Set([...ticked, ...ids])] : dash_clientside.no_update;
    },
    countTicks(ticked, listed) {
      const elsewhere = ticked.filter((id) => !listed.includes(id)).length;
      return ticked.length ? `${ticked.length} ticked${elsewhere ? `, ${elsewhere} not on this page` : ""}` : "";
    },
  };
})();
