// Small controls that every viewer has, and what ties a viewer to a page's address and keys.

// A button that clears part of the state.
cst.chip = (name, text, onclick) => cst.element("button",
  { class: `cst-chip cst-chip-${name}`, title: "Clear", onclick }, cst.element("span", {}, text));

cst.searchBox = (onSearch) => cst.element("input", {
  type: "search", placeholder: "Search functions   /", "aria-label": "Search functions",
  spellcheck: false, oninput: ({ target }) => onSearch(target.value),
});

// One choice among [value, label, tooltip].
cst.Switch = class {
  constructor(onChoose, choices) {
    this.buttons = new Map(choices.map(([value, label, title]) =>
      [value, cst.element("button", { title, onclick: () => onChoose(value) }, label)]));
    this.element = cst.element("div", { class: "cst-switch" }, ...this.buttons.values());
  }

  show(chosen) {
    this.buttons.forEach((button, value) => button.setAttribute("aria-pressed", value === chosen));
  }
};

// Puts what differs from `initial` in the fragment, and then `more`, a list of [name, text].
// It waits, since browsers limit how often the address may change, and a drag would pass that.
cst.writeAddress = (state, initial, more = []) => {
  const text = (value) => (Array.isArray(value) ? value.join("-") : String(value));
  const fields = Object.entries(state).map(([key, value]) => [key, text(value)])
    .filter(([key, value]) => value !== text(initial[key]));
  clearTimeout(cst.writeAddress.pending);
  cst.writeAddress.pending = setTimeout(
    () => history.replaceState(null, "", `#${new URLSearchParams([...fields, ...more])}`), 100);
};

// `read` makes a state of the fragment's URLSearchParams. numbers(name) lists those in a field.
cst.followAddress = (viewer, read) => {
  const follow = () => {
    const fields = new URLSearchParams(location.hash.slice(1));
    viewer.update(read(fields, (key) => (fields.get(key)?.match(/\d+/g) ?? []).map(Number)));
  };
  if (location.hash) follow();
  addEventListener("hashchange", follow);
};

// "/" searches. Esc clears the search, then the zoom, and only then goes to `keys`, each of which
// takes the state and returns changes to it.
cst.bindKeys = (viewer, keys) => addEventListener("keydown", (event) => {
  const { state, searchBox } = viewer, typing = event.target.matches?.("input, select");
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") {
    searchBox.blur();
    viewer.change(typing || state.search || state.picked !== null ? { search: "", picked: null } :
      state.zoom.length ? { zoom: [] } : keys.Escape?.(state));
  } else if (event.key === "/" && !typing) {
    event.preventDefault();
    searchBox.focus();
    searchBox.select();
  } else if (Object.hasOwn(keys, event.key) && !typing) {
    viewer.change(keys[event.key](state));
  }
});
