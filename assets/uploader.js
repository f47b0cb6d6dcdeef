// Drives the drop zones of web/uploads.py. Dropzone cannot both batch and chunk, so small files
// go a hundred to a request through one instance and large ones in pieces through another.
(() => {
  const LARGE_BYTES = 4 * 2 ** 20;
  const AUTOMATIC_RETRIES = 2;
  const pathOf = (file) => file.fullPath || file.webkitRelativePath || file.name;
  const megabytes = (bytes) => `${Math.round(bytes / 1e6).toLocaleString("en")} MB`;

  function attach(zone) {
    const part = (selector) => zone.querySelector(selector);
    const common = {
      url: () => zone.dataset.address,
      maxFilesize: null,
      clickable: false,
      disablePreviews: true,
      createImageThumbnails: false,
      params: (files, _request, chunk) => ({
        files: JSON.stringify(files.map((file) => [file.upload.uuid, pathOf(file), file.size])),
        offset: chunk ? chunk.index * large.options.chunkSize : 0,
      }),
    };
    const small = new Dropzone(zone, { ...common, uploadMultiple: true, parallelUploads: 100 });
    const large = new Dropzone(document.createElement("div"), {
      ...common,
      chunking: true,
      forceChunking: true,
      chunkSize: 16 * 2 ** 20,
      retryChunks: true,
      parallelUploads: 3,
    });

    let files = [];
    let ticker = null;
    const send = (file) => Dropzone.prototype.addFile.call(file.size > LARGE_BYTES ? large : small, file);
    const having = (...states) => files.filter((file) => states.includes(file.status));
    const sum = (list, size) => list.reduce((total, file) => total + size(file), 0);

    function show(phase, text) {
      zone.dataset.phase = phase;
      part("[role=status]").textContent = text;
    }

    function tick() {
      const [arrived, failed] = [having("success"), having("error")];
      const total = sum(files, (file) => file.size);
      const sent = sum(having("success", "uploading"), (file) => (file.size * file.upload.progress) / 100);
      if (having("added", "queued", "uploading").length) {
        part("progress").value = total ? sent / total : 0;
        return show("sending", `${arrived.length} of ${files.length} files, ${megabytes(sent)} of ${megabytes(total)}`);
      }
      const again = failed.filter((file) => (file.tries = (file.tries || 0) + 1) <= AUTOMATIC_RETRIES);
      if (again.length) return again.forEach(send);
      clearInterval(ticker);
      ticker = null;
      if (failed.length) show("failed", `${failed.length} of ${files.length} files did not arrive: ${failed[0].fault}`);
      else show("done", `${arrived.length} of ${files.length} files arrived.`);
      if (arrived.length) window.dash_clientside.set_props("upload-received", { data: Date.now() });
    }

    function start(file) {
      send(file);
      ticker ??= setInterval(tick, 250);
    }

    small.addFile = (file) => {
      files.push(file);
      start(file);
    };
    for (const sender of [small, large]) {
      sender.updateTotalUploadProgress = () => {}; // its own visits every file at every event
      sender.on("error", (file, fault) => (file.fault = fault?.error || "the connection was lost."));
    }

    for (const [selector, isFolder] of [[".pick-files", false], [".pick-folder", true]]) {
      part(selector).addEventListener("click", () => {
        const input = Object.assign(document.createElement("input"), { type: "file", multiple: true, webkitdirectory: isFolder });
        input.addEventListener("change", () => [...input.files].forEach(small.addFile));
        input.click();
      });
    }
    part(".retry").addEventListener("click", () => having("error").forEach(start));
    part(".cancel").addEventListener("click", () => {
      for (const file of having("added", "queued", "error")) file.status = "canceled";
      for (const sender of [small, large]) {
        sender.getUploadingFiles().forEach((file) => sender.cancelUpload(file));
      }
      tick();
    });
  }

  new MutationObserver(() => {
    for (const zone of document.querySelectorAll(".drop-zone")) if (!zone.dropzone) attach(zone);
  }).observe(document.documentElement, { childList: true, subtree: true });
  window.addEventListener("beforeunload", (event) => {
    if (document.querySelector(".drop-zone[data-phase=sending]")) event.preventDefault();
  });
})();
