// Loads plotly.js once per page, for every figure to share.
export default {
  initialize({ model }) {
    if (globalThis.bpePlotlyRequested) return;
    globalThis.bpePlotlyRequested = true;
    const url = URL.createObjectURL(new Blob([model.get("source")], { type: "text/javascript" }));
    import(url).then(() => {
      URL.revokeObjectURL(url);
      globalThis.bpePlotly = globalThis.Plotly;
      dispatchEvent(new Event("bpe-plotly"));
    });
  },
};
