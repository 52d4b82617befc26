// Sends files in parts, since Jupyter drops the connection over one large message.
const PART_BYTES = 1 << 20;

async function upload(page, input) {
  const files = (page.uploading = [...input.files]);
  input.value = ""; // The same file can then be chosen again.
  const send = (stage, details, buffers) => page.send({ kind: "upload", stage, ...details }, undefined, buffers);
  const nBytes = files.reduce((sum, file) => sum + file.size, 0);
  send("begin", { names: files.map((file) => file.name), n_bytes: nBytes });
  if (nBytes > input.dataset.maxBytes) return;
  try {
    for (const [number, file] of files.entries()) {
      for (let start = 0; start < file.size; start += PART_BYTES) {
        const part = await file.slice(start, start + PART_BYTES).arrayBuffer();
        if (page.uploading !== files) return;
        send("part", { number }, [part]);
      }
    }
    send("end");
  } catch (error) {
    send("failure", { reason: error.message });
  }
}
