// Lays out the process map from top to bottom. Its box grows to fit, so that the page scrolls and the text stays legible.
(() => {
  const { withParameters, go } = dash_clientside.casecast; // Dash loads navigation.js first, by its name.
  const [START, END] = ["-1", "-2"];
  const HOVER = "mouseover mouseout";
  const PADDING = 14;
  const SMALLEST_ZOOM = 0.55;
  const SCRIPT = "/_dash-component-suites/dash_cytoscape/dash_cytoscape_extra.min.js";
  let loading = null;
  const box = () => document.getElementById("process-map");
  const graph = () => box()?._cyreg?.cy;
  const open = (event) => go(event.target.data("href"));
  const point = (event) => (box().style.cursor = event.type === "mouseover" ? "pointer" : "");

  async function loadMap(map) {
    loading ??= new Promise((onload, onerror) => {
      document.head.append(Object.assign(document.createElement("script"), { src: SCRIPT, onload, onerror }));
    });
    try {
      await loading;
      delete dash_cytoscape.Cytoscape.defaultProps.wheelSensitivity; // Cytoscape warns of any value, even its own.
      return map;
    } catch {
      loading = null;
      return "The map could not be loaded. Reload the page.";
    }
  }

  function recolour() {
    const colours = getComputedStyle(document.documentElement);
    graph()?.edges().style({
      color: colours.getPropertyValue("--muted"),
      "text-background-color": colours.getPropertyValue("--surface"),
    });
  }

  function show(zoom) {
    const cy = graph();
    const bounds = cy.elements().boundingBox();
    zoom ??= Math.max(SMALLEST_ZOOM, Math.min(1, (box().clientWidth - 2 * PADDING) / bounds.w));
    box().style.height = `${Math.min(6000, bounds.h * zoom + 2 * PADDING)}px`;
    cy.resize();
    const x = box().clientWidth / 2 - (bounds.x1 + bounds.w / 2) * zoom;
    cy.viewport({ zoom, pan: { x, y: PADDING - bounds.y1 * zoom } });
  }

  // Each activity goes below the one from which it is most often first reached, so that loops do not turn the map round.
  function rankingEdges(cy) {
    const commonestFirst = cy.edges().sort((one, other) => other.data("times") - one.data("times")).toArray();
    const reached = new Set([START]);
    const ranking = cy.collection();
    const leadsOn = (edge) => reached.has(edge.data("source")) && !reached.has(edge.data("target"));
    for (let edge; (edge = commonestFirst.find(leadsOn)); ) {
      reached.add(edge.data("target"));
      ranking.merge(edge);
    }
    const leadsTo = (from, to) => ranking.union(cy.nodes()).dijkstra({ root: from, directed: true }).distanceTo(to) < Infinity;
    for (const edge of commonestFirst) if (!leadsTo(edge.target(), edge.source())) ranking.merge(edge);
    return ranking;
  }

  function layOut() {
    requestAnimationFrame(() => {
      const cy = graph();
      if (!cy) return box() && layOut();
      const edgeWeight = (edge) => 1 + Math.round(Math.log1p(edge.data("times")));
      cy.nodes().union(rankingEdges(cy)).layout({ name: "dagre", rankSep: 34, nodeSep: 30, edgeSep: 0, edgeWeight, fit: false }).run();
      cy.getElementById(END).position("y", cy.nodes().not(cy.getElementById(END)).boundingBox().y2 + 46);
      bendAroundNodes(cy);
      recolour();
      show();
      cy.off("tap", "node[href]", open).on("tap", "node[href]", open);
      cy.off(HOVER, "node[href]", point).on(HOVER, "node[href]", point);
      box().dataset.laidOut = location.search;
    });
  }

  // Cytoscape draws straight lines, so one that would cross an activity takes the slightest bend that clears it.
  function bendAroundNodes(cy) {
    const BENDS = [0, 90, -90, 160, -160, 240, -240, 320, -320, 420, -420];
    cy.edges().removeStyle().not(":loop").forEach((edge) => {
      const [from, to] = [edge.source().position(), edge.target().position()];
      const [dx, dy] = [to.x - from.x, to.y - from.y];
      const length = Math.hypot(dx, dy);
      const others = cy.nodes().not(edge.connectedNodes()).map((node) => node.boundingBox({ includeLabels: false }));
      const crossings = (bend) => {
        let count = Math.abs(bend) / 200; // A wide detour is as bad as a graze.
        for (let t = 0.025; t < 1; t += 0.025) {
          const aside = (2 * t * (1 - t) * bend) / length;
          const [x, y] = [from.x + t * dx - aside * dy, from.y + t * dy + aside * dx];
          count += others.some((node) => x > node.x1 - 6 && x < node.x2 + 6 && y > node.y1 - 4 && y < node.y2 + 4);
        }
        return count;
      };
      const [bend] = BENDS.map((bend) => [bend, crossings(bend)]).reduce((best, next) => (next[1] < best[1] ? next : best));
      if (bend) edge.style({ "curve-style": "unbundled-bezier", "control-point-distances": bend, "control-point-weights": 0.5 });
    });
  }

  document.addEventListener("click", (event) => {
    const factor = event.target.closest("[data-zoom]")?.dataset.zoom;
    if (factor && graph()) show(Math.min(2, Math.max(0.2, graph().zoom() * factor)));
  });
  addEventListener("resize", () => graph() && show());
  new MutationObserver(recolour).observe(document.documentElement, { attributeFilter: ["data-mantine-color-scheme"] });

  dash_clientside.casecast = {
    ...dash_clientside.casecast,
    loadMap,
    layOut,
    thin(activities, paths, drawn) {
      if (activities === drawn.activities && paths === drawn.paths) return;
      // Other activities have other paths, so their number is chosen afresh.
      go(withParameters({ activities, paths: activities === drawn.activities ? paths : "" }));
    },
  };
})();
