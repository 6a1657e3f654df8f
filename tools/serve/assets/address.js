// The page's state, to and from its address. Times there are absolute and functions go by name, so
// that a link shows the same to anyone, on any day.
//
//   state = {main: side, before: side or null, by, view}      side.js has the side
//   view  = {zoom: [names], picked: name, search, sort, inverted, widths, share}, all optional

cst.address = {
  VIEW: ["picked", "search", "sort", "inverted", "widths", "share"],

  // Without a password that the page may have been opened with. A proxy may have added a path.
  home: () => location.origin + location.pathname,

  route: (name, parameters) => new URL(`api/${name}?${new URLSearchParams(
    Object.entries(parameters).filter(([, value]) => value !== ""))}`, cst.address.home()),

  // A side as a route's parameters, or the page's.
  fields: ({ query, from, to }, name = "") => ({ [name || "query"]: query,
    [`${name && `${name}_`}from`]: cst.times.iso(from), [`${name && `${name}_`}to`]: cst.times.iso(to) }),

  write({ main, before, by, view }) {
    const fields = Object.entries({ ...this.fields(main), ...(before && this.fields(before, "before")) });
    const rest = [["by", by], ...this.VIEW.map((key) => [key, view[key]]),
      ...(view.zoom ?? []).map((name) => ["zoom", name])].filter(([, value]) => value);
    // In the fragment, which is not sent: a deep zoom is longer than a request may be.
    return `#${new URLSearchParams([...fields, ...rest])}`.replaceAll("%3A", ":");
  },

  // Throws if a time cannot be read.
  read(text) {
    const fields = new URLSearchParams(text.slice(1)), { times } = cst;
    const range = (from, to) => times.between(
      from ?? (to ? `@${(times.between("@0", to).to - times.length("15m")) / 1e3}` : "now-15m"), to ?? "now");
    const main = { query: fields.get("query") ?? "", ...range(fields.get("from"), fields.get("to")) };
    const before = ["before", "before_from"].some((key) => fields.has(key)) ? { ...main,
      query: fields.get("before") ?? main.query,
      ...(fields.has("before_from") && range(fields.get("before_from"), fields.get("before_to"))) } : null;
    const view = Object.fromEntries(this.VIEW.map((key) => [key, fields.get(key)]));
    return { main, before, by: fields.get("by") ?? "", view: { ...view, zoom: fields.getAll("zoom") } };
  },

  // A viewer's state as a view.
  viewOf(state, initial, functions) {
    const changed = this.VIEW.filter((key) => state[key] !== initial[key]);
    return { ...Object.fromEntries(changed.map((key) => [key, state[key]])),
      picked: functions[state.picked]?.name, zoom: state.zoom.map((id) => functions[id].name) };
  },

  // Shows a view, as far as this result has its functions.
  restore(viewer, view, functions) {
    viewer.update({ search: view.search ?? "", sort: view.sort ?? viewer.state.sort,
      picked: functions.find(({ id, name }) => id && name === view.picked)?.id ?? null,
      inverted: Boolean(view.inverted), widths: view.widths === "before" ? "before" : "after",
      share: view.share === "total" ? "total" : "self" });
    const zoom = [];
    let box = viewer.root;
    for (const name of view.zoom ?? []) {
      box = box?.children.find((child) => child.function.name === name);
      if (box) zoom.push(box.function.id);
    }
    if (zoom.length) viewer.update({ zoom });
  },
};
