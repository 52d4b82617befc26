// Offers plotly.js once per page, for every figure to share. It is run only when the first figure asks for it: that
// blocks the page, and anywidget gives up on any widget that is not ready within two seconds.
export default {
  render({ el }) {
    el.hidden = true;
  },
  initialize({ model }) {
    if (globalThis.bpeLoadPlotly) return;
    const source = model.get("source");
    let loading = null;
    async function load() {
      await new Promise((resolve) => (globalThis.requestIdleCallback ?? setTimeout)(resolve, { timeout: 2000 }));
      const url = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
      await import(url);
      URL.revokeObjectURL(url);
      globalThis.bpePlotly = globalThis.Plotly;
      dispatchEvent(new Event("bpe-plotly"));
    }
    globalThis.bpeLoadPlotly = () => (loading ??= load());
    dispatchEvent(new Event("bpe-plotly"));
  },
};
