// Turns hovers, clicks and lassos into the focus that web/focus/subject.py reads.
(() => {
  const setFocus = (focus) => window.dash_clientside.set_props({ state: "focus" }, { data: focus });
  const trigger = () => {
    const { triggered, triggered_id: id } = window.dash_clientside.callback_context;
    return { id, event: triggered[0]?.value, isLasso: triggered[0]?.prop_id.endsWith("selectedData") };
  };

  function lassoed(points) {
    const ids = [...new Set(points.map((point) => point.customdata?.[0]))].filter(Number.isInteger);
    const gaps = ids.sort((a, b) => a - b).map((id, n) => (id - (ids[n - 1] ?? 0)).toString(36));
    return ids.length ? ["images", gaps.join(".")] : null;
  }

  function clicked(kind, point) {
    if (kind === "heatmap") return ["classes", String(point.y), String(point.x)];
    if (kind === "mistakes") return ["mistakes", String(point.y), String(point.x)];
    if (!point.customdata) return null;
    if (kind === "map" || kind === "turned") return ["image", point.customdata[0]];
    const bin = document.querySelector(`.${kind}-graph .js-plotly-plot`).data[point.curveNumber].meta;
    return [...(bin ?? [kind === "images" ? "pair" : "classes"]), ...point.customdata];
  }

  const tip = Object.assign(document.createElement("div"), { className: "photo-tip", hidden: true });
  const [photo, title, detail] = ["img", "b", "span"].map((tag) => tip.appendChild(document.createElement(tag)));
  document.addEventListener("mousemove", ({ clientX: x, clientY: y, target }) => {
    if (!target.closest?.(".js-plotly-plot")) tip.hidden = true;
    tip.style.left = `${x + 236 < innerWidth ? x + 16 : x - 236}px`;
    tip.style.top = `${Math.max(0, Math.min(y - 90, innerHeight - 190))}px`;
  });
  document.addEventListener("click", ({ target }) => {
    const source = target.closest?.("[data-focus]");
    if (source) setFocus(source.dataset.focus || null);
  });
  document.addEventListener("keydown", ({ key, target }) => {
    if (key === "Escape" && !target.closest("input") && document.querySelector("#focus:not([hidden])")) setFocus(null);
  });

  Object.assign(window.dash_clientside.cnnlda, {
    pick() {
      const { id, event, isLasso } = trigger();
      if (!event?.points?.length) return;
      const isMap = id.pick === "map" || id.pick === "turned";
      const focus = isLasso ? isMap && lassoed(event.points) : clicked(id.pick, event.points[0]);
      if (!focus) return;
      if (id.run) window.dash_clientside.set_props("focus-run", { data: id.run });
      setFocus(JSON.stringify(focus));
      window.dash_clientside.set_props(id, { clickData: null }); // so that the same click works again
    },

    showPhoto() {
      const [id, name, file] = trigger().event?.points[0]?.customdata ?? [];
      tip.hidden = id === undefined;
      if (tip.hidden) return;
      photo.src = document.querySelector("[data-photos]").dataset.photos + id;
      [title.textContent, detail.textContent] = [name || "unlabelled", file];
      document.body.append(tip);
    },
  });
})();
