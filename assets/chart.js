// Draws a dcc.Graph once. Dash's own component always resizes a new chart a tenth of a second later.
(() => {
  const LABEL_GAP = 13; // What Plotly keeps between a label and the chart's edge.
  let loading = null;

  // The library is large, so only a page with a chart asks for it.
  function library() {
    return (loading ??= new Promise((resolve, reject) => {
      if (window.Plotly) return resolve();
      const script = Object.assign(document.createElement("script"), { src: window._dashPlotlyJSURL });
      script.onload = resolve;
      script.onerror = () => {
        loading = null;
        reject(new Error("The chart library could not be loaded"));
      };
      document.body.append(script);
    }));
  }

  // Plotly starts over when it finds that the labels need a wider margin, so those that are known get theirs first.
  function withRoomForLabels(layout) {
    const labels = [layout.yaxis, layout.yaxis2].flatMap((axis) => axis?.ticktext ?? []);
    const usual = layout.template?.layout;
    if (!labels.length || !usual?.font) return layout;
    const pen = document.createElement("canvas").getContext("2d");
    pen.font = `${usual.font.size}px ${usual.font.family}`;
    const unescaped = (label) => String(label).replace(/&lt;|&gt;/g, "<").replaceAll("&amp;", "&");
    const widest = Math.max(...labels.map((label) => pen.measureText(unescaped(label)).width));
    const needed = Math.ceil(widest) + usual.yaxis.ticklabelstandoff + LABEL_GAP;
    return { ...layout, margin: { l: needed, ...layout.margin } };
  }

  function Chart({ id, figure, config, style }) {
    const plot = React.useRef();

    React.useEffect(() => {
      const chart = plot.current;
      const { data, layout } = structuredClone(figure); // Plotly writes into what it is given.
      library().then(() => chart.isConnected && Plotly.react(chart, data, withRoomForLabels(layout), config));
    }, [figure, config]);

    React.useEffect(() => {
      const chart = plot.current;
      const fit = new ResizeObserver(() => {
        const drawnWidth = chart.querySelector(".main-svg")?.width.baseVal.value;
        if (chart.clientWidth && Math.abs(chart.clientWidth - drawnWidth) > 1) Plotly.Plots.resize(chart);
      });
      fit.observe(chart);
      return () => {
        fit.disconnect();
        window.Plotly?.purge(chart);
      };
    }, []);

    const inner = React.createElement("div", { ref: plot, style: { height: "100%" } });
    return React.createElement("div", { id, className: "dash-graph", style }, inner);
  }

  window.casecast = { ...window.casecast, Chart };
})();
