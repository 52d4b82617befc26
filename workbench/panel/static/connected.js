// Put before each script whose widget the kernel updates. If a busy page takes two seconds to load such a script,
// anywidget drops all the kernel's messages to that widget, for good. Then this hands them to ipywidgets' own handler.
function initialize({ model }) {
  model.widget_manager.get_model(model.get("comm_id")).then(async (own) => {
    try {
      await own._handle_comm_msg({ content: { data: {} } }); // no news, but it fails as news would
    } catch {
      own.comm?.on_msg(Object.getPrototypeOf(Object.getPrototypeOf(own))._handle_comm_msg.bind(own));
      own.comm?.send({ method: "request_state" }, {});
    }
  });
}

