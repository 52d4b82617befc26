// Shows HTML that Python has escaped, never typesets it, and reports clicks on [data-action].
const actionsIn = (host) => [...host.querySelectorAll("[data-action]")];

// Returns a function that gives the focus back: to this element or, once it is redrawn, to the one in its place.
function bookmark(element) {
  const host = element?.closest(".wb-html");
  const place = host ? actionsIn(host).indexOf(element) : -1;
  return () => {
    const heirs = place < 0 ? [element] : actionsIn(host);
    (heirs[place] ?? heirs.at(-1) ?? host)?.focus({ preventScroll: true });
  };
}

function render({ model, el }) {
  el.classList.add("wb-html", "mathjax_ignore", "tex2jax_ignore");
  el.tabIndex = -1;
  let backToAsker = null;

  function show() {
    const hadFocus = el.contains(document.activeElement);
    const refocus = bookmark(document.activeElement);
    const isInPanel = el.closest(".wb-panel")?.contains(document.activeElement);
    el.innerHTML = model.get("value");
    el.querySelector("[role^=alert], .wb-message")?.scrollIntoView({ block: "nearest" });
    const question = el.querySelector("[role=alertdialog]");
    if (question && isInPanel) {
      if (!hadFocus) backToAsker = refocus;
      question.focus({ preventScroll: true });
    } else if (hadFocus) {
      (backToAsker ?? refocus)();
    }
  }

  function act(event) {
    const target = event.target.closest("[data-action]");
    if (!target) return;
    if (target.dataset.action !== "copy") return model.send(target.dataset.action);
    getSelection().selectAllChildren(el.querySelector("pre"));
    navigator.clipboard?.writeText(el.querySelector("pre").textContent).then(() => (target.textContent = "Copied"));
  }

  el.addEventListener("click", act);
  el.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.target.matches("button")) act(event);
    if (event.key === "Escape") el.querySelector("[role=alertdialog] button:last-of-type")?.click();
  });
  // anywidget may drop the listener by which ipywidgets keeps a view's classes up to date.
  const dim = () => el.classList.toggle("wb-stale", model.get("_dom_classes").includes("wb-stale"));
  model.on("change:_dom_classes", dim);
  dim();
  model.on("change:value", show);
  show();
}

export default { initialize, render };
