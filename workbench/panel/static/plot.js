// Gives plotly.js, which the first figure in a page asks its kernel for.
function loadPlotly(page) {
  if (globalThis.bpePlotly) return globalThis.bpePlotly;
  page.plotly ??= new Promise((resolve) => {
    page.on("msg:custom", ({ plotly }) => resolve((globalThis.bpePlotly ??= runPlotly(plotly))));
    page.send({ kind: "plotly" });
  });
  return page.plotly;
}

async function runPlotly(source) {
  const noLoader = "let define;"; // Where a page has require.js, plotly.js would hand itself to that.
  const url = URL.createObjectURL(new Blob([noLoader, source], { type: "text/javascript" }));
  await import(url);
  URL.revokeObjectURL(url);
  return globalThis.Plotly;
}

// A figure that follows its frame's width and the page's text colour. A click on a token sends its id.
class Plot {
  constructor(frame, page) {
    Object.assign(this, { frame, page, plot: document.createElement("div") });
    frame.replaceChildren(this.plot);
    frame.classList.add("wb-plot");
    this.sizes = new ResizeObserver(() => this.show());
    this.themes = new MutationObserver(() => setTimeout(() => this.show(), 300)); // once the theme's CSS has loaded
    this.sizes.observe(frame);
    this.themes.observe(document.body, { attributeFilter: ["data-jp-theme-name"] });
  }

  show(content = this.content) {
    this.content = content;
    cancelAnimationFrame(this.due);
    this.due = requestAnimationFrame(() => this.draw());
  }

  async draw() {
    const Plotly = await loadPlotly(this.page);
    if (!this.plot.isConnected || !this.frame.clientWidth) return;
    this.Plotly = Plotly;
    const { data, layout } = JSON.parse(this.content.figure);
    layout.font.color = getComputedStyle(this.frame).color;
    layout.width = Math.max(this.frame.clientWidth, layout.meta?.min_width ?? 0);
    layout.uirevision = this.content.subject; // Zoom survives redraws until this changes.
    await Plotly.react(this.plot, data, layout, { displayModeBar: false, typesetMath: false, showTips: false });
    this.plot.removeAllListeners("plotly_click");
    this.plot.on("plotly_click", (event) => this.report(event));
  }

  report({ points }) {
    const id = points[0]?.customdata;
    if (Number.isInteger(id)) this.page.send({ kind: "click", action: String(id) });
  }

  remove() {
    this.sizes.disconnect();
    this.themes.disconnect();
    this.Plotly?.purge(this.plot);
    this.plot.remove();
    this.frame.classList.remove("wb-plot");
  }
}
