// Turns clicks on the contact sheet and in its editor into what web/datasets/outlines reads.
(() => {
  const set = (id, data) => window.dash_clientside.set_props(id, { data });

  // An edit names the image that is on the screen, which may lag behind the address.
  const ask = (edit) => {
    const { image } = document.querySelector("#outline-photograph [data-image]").dataset;
    set("outline-edit", { image, edit, at: Date.now() });
  };

  // Where a click fell, as shares of a picture that is fitted into its box; null in the margins.
  function pointIn(picture, { clientX, clientY }) {
    const box = picture.getBoundingClientRect();
    const scale = Math.min(box.width / picture.naturalWidth, box.height / picture.naturalHeight);
    const point = [
      0.5 + (clientX - box.left - box.width / 2) / (picture.naturalWidth * scale),
      0.5 + (clientY - box.top - box.height / 2) / (picture.naturalHeight * scale),
    ];
    return point.every((share) => share >= 0 && share <= 1) ? point : null;
  }

  // Clearing the store closes the editor in turn, so an empty one must be left alone.
  window.dash_clientside.cnnlda.leaveOutline = (isOpen, shown) => {
    if (!isOpen && shown) set({ state: "outline" }, null);
  };

  document.addEventListener("click", (event) => {
    const { target } = event;
    const tile = target.closest?.("[data-outline]");
    if (tile) set({ state: "outline" }, tile.dataset.outline);
    if (!target.closest?.("#outline-tools:enabled")) return;
    const button = target.closest("[data-edit]:enabled");
    if (button) ask(JSON.parse(button.dataset.edit));
    const point = target.matches("#outline-photograph img") && pointIn(target, event);
    if (point) ask({ toggle: [point] });
  });

  document.addEventListener("keydown", ({ key, altKey, metaKey }) => {
    const id = { ArrowLeft: "outline-previous", ArrowRight: "outline-next" }[key];
    const [button, confirmation] = [id, "outline-confirm"].map((each) => document.getElementById(each));
    if (button?.offsetParent && !confirmation && !altKey && !metaKey) button.click();
  });
})();
