// A range input that reports only what the user does. ipywidgets' own also reports back
// the values that it passes through when its maximum changes, which would read as a scrub.
function render({ model, el }) {
  el.classList.add("wb-slider");
  const label = el.appendChild(document.createElement("label"));
  const input = Object.assign(document.createElement("input"), { type: "range", min: 0 });
  label.append(model.get("label"), input);
  let dragging = false;
  const show = () => {
    input.max = model.get("max");
    if (!dragging) input.value = model.get("value");
  };
  input.addEventListener("input", () => {
    model.set("value", input.valueAsNumber);
    model.save_changes();
  });
  input.addEventListener("pointerdown", () => (dragging = true));
  for (const name of ["pointerup", "pointercancel"]) input.addEventListener(name, () => (dragging = false));
  model.on("change:value", show);
  model.on("change:max", show);
  show();
}

export default { render };
