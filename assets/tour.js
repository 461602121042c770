// The tour's step is an attribute of <html>, so it outlives redraws; the style sheet shows that step.
(() => {
  const root = document.documentElement;
  root.dataset.tourStep = localStorage.getItem("casecast-tour") ?? "1";

  document.addEventListener("click", (event) => {
    const action = event.target.closest("[data-tour]")?.dataset.tour;
    if (!action) return;
    const step = { start: 1, next: Number(root.dataset.tourStep) + 1, close: "done" }[action];
    root.dataset.tourStep = step;
    localStorage.setItem("casecast-tour", step === "done" ? step : "1");
    const subject = { 1: "tiles", 2: "influencers", 3: "filters", 4: "cases" }[step];
    document.getElementById(subject)?.scrollIntoView({ block: "nearest", behavior: "smooth" });
  });
})();
