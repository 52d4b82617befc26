// A range input that reports only what the user does. ipywidgets' own also reports back
// the values that it passes through when its maximum changes, which would read as a scrub.
function render({ model, el }) {
  el.classList.add("wb-slider");
  const label = el.appendChild(document.createElement("label"));
  const input = Object.assign(document.createElement("input"), { type: "range", min: 0 });
  const track = document.createElement("span");
  const marks = document.createElement("span");
  marks.ariaHidden = "true";
  track.append(input, marks);
  label.append(model.get("label"), track);
  input.ariaLabel = model.get("label");
  let dragging = false;
  const show = () => {
    input.max = model.get("max");
    if (!dragging) input.value = model.get("value");
    marks.replaceChildren(...model.get("marks").map(mark));
  };
  const mark = ([value, name]) => {
    const tick = Object.assign(document.createElement("i"), { className: "wb-mark", textContent: name });
    tick.style.setProperty("--share", value / model.get("max"));
    tick.classList.toggle("wb-late", value > 0.7 * model.get("max"));
    return tick;
  };
  input.addEventListener("input", () => {
    model.set("value", input.valueAsNumber);
    model.save_changes();
  });
  input.addEventListener("pointerdown", () => (dragging = true));
  for (const name of ["pointerup", "pointercancel"]) input.addEventListener(name, () => (dragging = false));
  model.on("change:value", show);
  model.on("change:max", show);
  model.on("change:marks", show);
  show();
}

export default { initialize, render };
