// Sends a file as a request's body. The browser streams it from disk, so its size does not matter to the tab.
(() => {
  const zoneOf = (event) => event.target.closest?.("[data-upload]");
  const sending = new Map();

  // The page may be drawn again during an upload, so its zone is looked up each time.
  function show(path, state, text, share = 0) {
    const zone = document.querySelector(`[data-upload="${path}"]`);
    if (!zone) return;
    zone.dataset.state = state;
    zone.style.setProperty("--sent", share);
    zone.querySelector(".sending").textContent = text;
  }

  function send(zone, files) {
    const { upload: path, limit, restarts } = zone.dataset;
    const [file] = files;
    if (!file || sending.has(path)) return;
    if (files.length > 1) return show(path, "failed", "Drop one file at a time.");
    if (file.size > Number(limit)) {
      return show(path, "failed", `${file.name} is over the limit of ${limit / 2 ** 30} GB. Export fewer columns or months.`);
    }
    const request = new XMLHttpRequest();
    const page = () => `${location.pathname} ${new URLSearchParams(location.search).get("project")}`;
    const sentFrom = page();
    request.open("POST", "/upload");
    request.setRequestHeader("X-File-Name", encodeURIComponent(file.name));
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.upload.onprogress = ({ loaded, total }) => {
      const share = total ? loaded / total : 1;
      const stage = share < 1 ? `${Math.floor(100 * share)}% sent. Click to stop.` : "Saving…";
      show(path, "sending", `${file.name}: ${stage}`, share);
    };
    request.onabort = () => show(path, "", "");
    request.onerror = () => show(path, "failed", `${file.name} could not be sent. Check the connection, and try again.`);
    request.onload = () => {
      if (request.status !== 200) {
        const reason = request.status === 400 ? request.responseText : `The server refused the file (${request.status}).`;
        show(path, "failed", reason);
      } else if (page() === sentFrom) {
        dash_clientside.casecast.noteUpload(path, JSON.parse(request.responseText).id, restarts);
      }
    };
    request.onloadend = () => sending.delete(path);
    sending.set(path, request);
    show(path, "sending", `${file.name}: starting…`);
    request.send(file);
  }

  document.addEventListener("click", (event) => {
    const zone = zoneOf(event);
    if (!zone) return;
    if (sending.has(zone.dataset.upload)) return sending.get(zone.dataset.upload).abort();
    const chooser = Object.assign(document.createElement("input"), { type: "file" });
    chooser.onchange = () => send(zone, chooser.files);
    chooser.click();
  });

  // A file that misses its zone would make the browser leave the page to show it.
  document.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zoneOf(event)?.classList.add("over-zone");
  });
  document.addEventListener("dragleave", (event) => zoneOf(event)?.classList.remove("over-zone"));
  document.addEventListener("drop", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    const zone = zoneOf(event);
    zone?.classList.remove("over-zone");
    if (zone) send(zone, event.dataTransfer.files);
  });
  addEventListener("beforeunload", (event) => sending.size && event.preventDefault());
})();
