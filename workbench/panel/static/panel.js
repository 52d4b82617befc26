// What holds for a whole panel: keys and double clicks stay in it, and Python hears when it leaves the page.
const MAX_PASTED_CHARS = 2_000_000; // Jupyter drops the connection over a message of 10 MB
const MUTED = "data-lm-suppress-shortcuts";

export default () => {
  let nViews = 0;

  function render({ model, el }) {
    const listening = new AbortController();
    el.hidden = true;
    nViews += 1;

    function listen(name, handle) {
      const ifInPanel = (event) => {
        if (el.closest(".wb-panel")?.contains(event.target)) handle(event);
      };
      addEventListener(name, ifInPanel, { capture: true, signal: listening.signal });
    }

    listen("keydown", (event) => {
      const isForNotebook = event.ctrlKey || event.metaKey || (event.shiftKey && event.key === "Enter");
      event.target.toggleAttribute(MUTED, !isForNotebook); // on an ancestor, it would not stop those bound to :focus
    });
    listen("click", (event) => {
      const mayRepeat = event.target.closest(".wb-repeats") || !event.target.closest("button");
      if (event.detail > 1 && !mayRepeat) event.stopPropagation();
    });
    listen("paste", (event) => {
      if (event.clipboardData.getData("text").length <= MAX_PASTED_CHARS) return;
      event.preventDefault();
      model.send("long paste");
    });

    return () => {
      listening.abort();
      nViews -= 1;
      if (nViews === 0) model.send("gone");
    };
  }

  return { render };
};
