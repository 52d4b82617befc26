// Shows the HTML and the figures that Python has drawn, and sends back each edit of a field and each click.
const MAX_PASTED_CHARS = 2_000_000; // Jupyter drops the connection over a message of 10 MB.
const MUTED = "data-lm-suppress-shortcuts";

// Returns a function that fills every [data-part] with the content of that name.
function partsOf(root, page, plots) {
  const shown = new WeakMap();

  function show(element) {
    const content = page.get(`part ${element.dataset.part}`) ?? "";
    if (shown.get(element) === content) return false;
    shown.set(element, content);
    if (content.figure) {
      if (!plots.has(element)) plots.set(element, new Plot(element, page));
      plots.get(element).show(content);
    } else {
      forget(element);
      patch(element, content);
    }
    return true;
  }

  function forget(element) {
    plots.get(element)?.remove();
    plots.delete(element);
  }

  return () => {
    const all = () => [root, ...root.querySelectorAll("[data-part]")];
    while (all().map(show).includes(true)); // A part may bring others.
    [...plots.keys()].filter((element) => !root.contains(element)).forEach(forget);
    const outdated = page.get("outdated") ?? {};
    for (const element of all()) element.dataset.outdated = outdated[element.dataset.part] ?? "";
  };
}

// Keeps every [data-default] control at its field's value: the user's edit until the kernel has seen it, then its own.
function fieldsOf(root, page) {
  const unseen = new Map();
  let lastEdit = null;

  function show() {
    if (page.get("seen") === lastEdit) unseen.clear();
    for (const control of root.querySelectorAll("[data-default]")) {
      const typed = unseen.get(control.name) ?? page.get(`field ${control.name}`);
      const offered = control.dataset.choices && JSON.parse(control.dataset.choices);
      const isUnset = typed == null || (offered && !offered.includes(typed)) || (control.type === "range" && !typed);
      const value = isUnset ? control.dataset.default : typed;
      const chosen = control.role === "tab" ? "ariaSelected" : "ariaPressed";
      if (control.type === "checkbox") control.checked = value === "yes";
      else if (control.matches("button")) control[chosen] = control.value === value;
      else if (control.value !== value) control.value = value;
    }
    const view = root.querySelector("[data-view]");
    view?.classList.toggle("wb-leaving", view.dataset.view !== root.querySelector("[aria-selected=true]").value);
  }

  function edit(control) {
    const value = control.type === "checkbox" ? (control.checked ? "yes" : "no") : control.value;
    unseen.set(control.name, value);
    lastEdit = Math.random();
    page.send({ kind: "edit", name: control.name, value, edit: lastEdit });
    show();
  }

  return { show, edit };
}

// Redraws. If that makes the focused control anew, since others came in before it, it gets its focus and caret back.
function keepingFocus(root, redraw) {
  const old = root.querySelector("[name]:focus");
  const { selectionStart, selectionEnd, selectionDirection } = old ?? {};
  redraw();
  if (!old || old.isConnected) return;
  const anew = [...root.querySelectorAll("[name]")].find(({ name, value }) => name === old.name && value === old.value);
  anew?.focus({ preventScroll: true });
  if (selectionStart != null) anew?.setSelectionRange(selectionStart, selectionEnd, selectionDirection);
}

// Returns a function that brings the top of another view into sight, if the last one was scrolled.
function tabsOf(root) {
  let shown = null;
  return () => {
    const title = root.querySelector("[data-view]")?.dataset.view;
    if (shown && shown !== title) root.querySelector(".wb-tabs").scrollIntoView({ block: "nearest" });
    shown = title;
  };
}

// Returns a function that brings a new message into view, and lends the focus to a question until it is answered.
function messagesOf(root) {
  let said = "";
  let asker = null;
  return () => {
    const message = root.querySelector(".wb-message");
    if ((message?.innerHTML ?? "") === said) return;
    said = message?.innerHTML ?? "";
    message?.scrollIntoView({ block: "nearest" });
    const focused = document.activeElement;
    if (message?.role === "alertdialog" && root.contains(focused)) {
      if (!message.contains(focused)) asker = focused;
      message.focus({ preventScroll: true });
    } else if (asker && (focused === document.body || message?.contains(focused))) {
      asker.focus({ preventScroll: true });
      asker = null;
    }
  };
}

function listen(root, page, fields) {
  const act = (element) => page.send({ kind: "click", action: element.dataset.action });

  root.addEventListener("input", ({ target }) => target.name && fields.edit(target));
  root.addEventListener("change", ({ target }) => {
    if (target.files?.length) upload(page, target);
    else if (target.dataset.action) act(target);
  });
  root.addEventListener("click", ({ target, detail }) => {
    const element = target.closest("button, [data-action]:not(input)");
    if (!element || (detail > 1 && element.matches("button:not(.wb-repeats)"))) return;
    if (element.name) fields.edit(element);
    else if (element.matches(".wb-upload")) element.nextElementSibling.click();
    else if (element.matches(".wb-copy")) copy(element);
    else act(element);
  });
  root.addEventListener("paste", (event) => {
    if (event.clipboardData.getData("text").length <= MAX_PASTED_CHARS) return;
    event.preventDefault();
    page.send({ kind: "long paste" });
  });
  root.addEventListener("keydown", ({ key, target }) => {
    if (key === "Enter" && target.matches("[data-action]:not(button, input)")) act(target);
    if (key === "Escape") root.querySelector("[role=alertdialog] button:last-of-type")?.click();
  });
}

function copy(button) {
  const code = button.nextElementSibling;
  getSelection().selectAllChildren(code);
  navigator.clipboard?.writeText(code.textContent).then(() => (button.textContent = "Copied"));
}

// Keeps keys from the notebook's shortcuts. On an ancestor, the attribute would not stop those bound to :focus.
function muteShortcuts(root, signal) {
  const mute = ({ target, key, ctrlKey, metaKey, shiftKey }) => {
    const isUndoOrRedo = /^[zy]$/i.test(key); // The notebook would change the cell's code.
    const isForNotebook = ((ctrlKey || metaKey) && !isUndoOrRedo) || (shiftKey && key === "Enter");
    if (root.contains(target)) target.toggleAttribute(MUTED, !isForNotebook);
  };
  const shield = (event) => event.target.hasAttribute(MUTED) && event.stopPropagation();
  addEventListener("keydown", mute, { capture: true, signal });
  root.addEventListener("beforeinput", shield, { capture: true }); // JupyterLab cancels line breaks and undoing.
}

export default () => {
  let nViews = 0;

  async function render({ model, el, host, signal }) {
    const page = await host.getModel(model.get("page"));
    const root = el.appendChild(document.createElement("div"));
    root.className = "wb-panel mathjax_ignore tex2jax_ignore";
    root.dataset.part = "panel";
    const plots = new Map();
    const fields = fieldsOf(root, page);
    const stages = [partsOf(root, page, plots), fields.show, tabsOf(root), messagesOf(root)];
    const show = () => keepingFocus(root, () => stages.forEach((stage) => stage()));
    page.on("change", show);
    show();
    listen(root, page, fields);
    muteShortcuts(root, signal);
    nViews += 1;
    return () => {
      plots.forEach((plot) => plot.remove());
      nViews -= 1;
      if (nViews === 0) page.send({ kind: "gone" });
    };
  }

  return { render };
};
