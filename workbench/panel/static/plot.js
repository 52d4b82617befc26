// Draws a figure's JSON with the shared plotly.js, in the page's text colour, and reports clicks.
function render({ model, el }) {
  const plot = el.appendChild(document.createElement("div"));
  el.classList.add("wb-plot");
  let listening = false;
  let frame = 0;

  async function draw() {
    const Plotly = globalThis.bpePlotly;
    if (!el.clientWidth || !model.get("figure")) return;
    if (!Plotly) return globalThis.bpeLoadPlotly?.();
    const { data, layout } = JSON.parse(model.get("figure"));
    layout.font.color = getComputedStyle(el).color;
    layout.width = Math.max(el.clientWidth, layout.meta?.min_width ?? 0);
    layout.uirevision = model.get("subject");
    await Plotly.react(plot, data, layout, { displayModeBar: false, typesetMath: false, showTips: false });
    if (listening) return;
    listening = true;
    const report = ({ points }) => {
      if (Number.isInteger(points[0]?.customdata)) model.send(String(points[0].customdata));
      return false; // we redraw, so an icicle need not zoom
    };
    plot.on("plotly_click", report);
    plot.on("plotly_icicleclick", report);
  }

  function schedule() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  }

  const sizes = new ResizeObserver(schedule);
  const themes = new MutationObserver(() => setTimeout(schedule, 300)); // once the theme's CSS has loaded
  sizes.observe(el);
  themes.observe(document.body, { attributeFilter: ["data-jp-theme-name"] });
  // anywidget may drop the listener by which ipywidgets keeps a view's classes up to date.
  const dim = () => el.classList.toggle("wb-stale", model.get("_dom_classes").includes("wb-stale"));
  model.on("change:_dom_classes", dim);
  dim();
  model.on("change:figure", schedule);
  addEventListener("bpe-plotly", schedule);
  return () => {
    sizes.disconnect();
    themes.disconnect();
    cancelAnimationFrame(frame);
    removeEventListener("bpe-plotly", schedule);
    globalThis.bpePlotly?.purge(plot);
  };
}

export default { initialize, render };
