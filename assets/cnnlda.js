// What must happen in the browser, without a round trip.
(() => {
  let shown = window.location.href;

  // The address has changed by now. If a listener objects to leaving, it is put back.
  const arrive = (event) => {
    if (!window.dispatchEvent(new Event("cnnlda-leave", { cancelable: true }))) {
      return window.history[event?.type === "popstate" ? "pushState" : "replaceState"]({}, "", shown);
    }
    const { pathname: path, search, href } = window.location;
    shown = href;
    window.dash_clientside.set_props("address", { data: { path, search, at: Date.now() } });
  };
  window.addEventListener("popstate", arrive);
  window.addEventListener("_dashprivate_pushstate", arrive); // sent by Dash's and Mantine's links

  window.dash_clientside = window.dash_clientside || {};
  window.dash_clientside.cnnlda = {
    // `{ instead: link }` takes the place of a passing view, so that Back does not stop at it.
    goTo(target) {
      if (target?.instead) window.history.replaceState({}, "", target.instead);
      else if (target) window.history.pushState({}, "", target);
      arrive();
    },

    download(file) {
      if (file) Object.assign(document.createElement("a"), { href: file.address, download: "" }).click();
    },

    // Mirror the controls and stores of web/address.py in the address, adding no history.
    writeAddress() {
      const address = new URL(window.location);
      for (const { id, value } of window.dash_clientside.callback_context.inputs_list.flat()) {
        const name = id.control || id.state;
        if (!value?.length) address.searchParams.delete(name);
        else address.searchParams.set(name, Array.isArray(value) ? JSON.stringify(value) : value);
      }
      window.history.replaceState(window.history.state, "", address.href.replaceAll("%2C", ","));
      shown = window.location.href;
      return address.search;
    },
  };

  document.addEventListener("keydown", ({ key, target }) => {
    if (key === "Enter" && target.matches(".ag-cell")) target.querySelector("a")?.click();
  });

  window.dashAgGridComponentFunctions = {
    Photo: ({ value }) => React.createElement("img", { src: value, alt: "", className: "grid-photo" }),
    Link: ({ value, data }) => React.createElement(window.dash_core_components.Link, { href: data.link }, value),
  };
  window.dashAgGridFunctions = {
    score: (value) => (value == null ? "–" : value.toFixed(Math.abs(value) < 10 ? 3 : 1)),
    gridTheme: (theme) =>
      theme.withParams({
        backgroundColor: "var(--surface)",
        foregroundColor: "var(--mantine-color-text)",
        borderColor: "var(--edge)",
        accentColor: "var(--mantine-primary-color-filled)",
        fontFamily: "inherit",
        fontSize: 13,
        headerFontSize: 12,
        headerFontWeight: 600,
        spacing: 6,
      }),
  };

  window.dashMantineFunctions = window.dashMantineFunctions || {};
  window.dashMantineFunctions.layerOption = ({ option, checked }) =>
    React.createElement(
      "span",
      { className: checked ? "layer-option chosen" : "layer-option" },
      React.createElement("span", null, option.label),
      React.createElement("small", null, option.shape),
    );
})();
