// Sends files in parts, since Jupyter drops the connection over one large message.
const PART_BYTES = 1 << 20;

function render({ model, el }) {
  el.classList.add("wb-upload");
  const input = Object.assign(document.createElement("input"), { type: "file", multiple: true, hidden: true });
  const button = document.createElement("button");
  button.className = "jupyter-button widget-upload";
  el.append(button, input);
  let nUploads = 0;

  async function send(files) {
    const upload = ++nUploads;
    const nBytes = files.reduce((sum, file) => sum + file.size, 0);
    model.send({ kind: "begin", names: files.map((file) => file.name), n_bytes: nBytes });
    if (nBytes > model.get("max_bytes")) return;
    try {
      for (const [number, file] of files.entries()) {
        for (let start = 0; start < file.size; start += PART_BYTES) {
          const part = await file.slice(start, start + PART_BYTES).arrayBuffer();
          if (upload !== nUploads) return;
          model.send({ kind: "part", number }, undefined, [part]);
        }
      }
      model.send({ kind: "end" });
    } catch (error) {
      model.send({ kind: "failure", reason: error.message });
    }
  }

  const show = () => (button.textContent = `Choose files (${model.get("n_files")})`);
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    if (input.files.length) send([...input.files]);
    input.value = ""; // so that the same file can be chosen again
  });
  model.on("change:n_files", show);
  show();
}

export default { initialize, render };
