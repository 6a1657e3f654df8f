// The page of one profile: a viewer, its keys, and its state in the address, so that a link or a
// reload shows the same view.
{
  const profile = cst.profileIn("profile"), { INITIAL } = cst.Viewer;

  const readAddress = () => {
    const fields = new URLSearchParams(location.hash.slice(1));
    const numbers = (key) => (fields.get(key)?.match(/\d+/g) ?? []).map(Number);
    const functionIn = (key) => profile.functions[numbers(key)[0]];
    const [first, end] = numbers("range");
    return {
      thread: functionIn("thread")?.kind === "thread" ? functionIn("thread").id : null,
      range: profile.sliceNs && first < end && end <= profile.sliceCount ? [first, end] : null,
      mergeThreads: fields.has("mergeThreads"),
      inverted: fields.has("inverted"),
      zoom: numbers("zoom"),
      search: fields.get("search") ?? INITIAL.search,
      picked: functionIn("picked")?.id ?? null,
      sort: fields.get("sort") ?? INITIAL.sort,
    };
  };

  // Browsers limit how often the address may change, and a drag would pass that limit.
  let pendingWrite;
  const writeAddress = (state) => {
    const text = (value) => (Array.isArray(value) ? value.join("-") : String(value));
    const fields = Object.entries(state).map(([key, value]) => [key, text(value)])
      .filter(([key, value]) => value !== text(INITIAL[key]));
    clearTimeout(pendingWrite);
    pendingWrite = setTimeout(
      () => history.replaceState(null, "", `#${new URLSearchParams(fields)}`), 100);
  };

  document.body.append(cst.heading(profile));
  const viewer = cst.viewer = new cst.Viewer(document.body, profile, { onChange: writeAddress });
  if (location.hash) viewer.update(readAddress());
  addEventListener("hashchange", () => viewer.update(readAddress()));

  addEventListener("keydown", (event) => {
    const { state, searchBox } = viewer, typing = event.target.matches?.("input, select");
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Escape") {
      searchBox.blur();
      viewer.change(typing || state.search || state.picked !== null ? { search: "", picked: null } :
        state.zoom.length ? { zoom: [] } : { range: null });
    } else if (event.key === "/" && !typing) {
      event.preventDefault();
      searchBox.focus();
      searchBox.select();
    } else if (event.key === "i" && !typing) {
      viewer.change({ inverted: !state.inverted, zoom: [] });
    }
  });
}
