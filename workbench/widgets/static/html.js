// Shows HTML that Python has escaped, never typesets it, and reports clicks on [data-action].
function render({ model, el }) {
  el.classList.add("wb-html", "mathjax_ignore", "tex2jax_ignore");
  const show = () => (el.innerHTML = model.get("value"));
  const act = (event) => {
    const target = event.target.closest("[data-action]");
    if (!target) return;
    if (target.dataset.action !== "copy") return model.send(target.dataset.action);
    getSelection().selectAllChildren(el.querySelector("pre"));
    navigator.clipboard?.writeText(el.querySelector("pre").textContent).then(() => (target.textContent = "Copied"));
  };
  el.addEventListener("click", act);
  el.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("tr") && act(event));
  model.on("change:value", show);
  show();
}

export default { render };
