// The server's page. Every action makes a new state (address.js), which goes in the history and is
// then asked of the server.

cst.FleetPage = class {
  static POLL = 5000; // while there is nothing to show

  constructor() {
    const find = (id) => document.getElementById(id);
    this.find = find;
    this.panels = Object.fromEntries(["main", "before"].map((name) => [name, new cst.SidePanel(find(name), {
      onChange: (changes) => this.change(changes, name),
      onChangePoint: (changePoint) => this.compareChangePoint(changePoint, name),
    })]));
    this.results = new cst.Results(find("results"), this);
    find("compare").onclick = () => this.#toggleComparison();
    find("swap").onclick = () => this.go({ main: this.state.before, before: this.state.main });
    find("copy").onclick = () => this.#copyLink();
    addEventListener("popstate", () => this.#follow());
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target.matches("input, select") || !this.results.viewer) return;
      event.preventDefault();
      this.results.viewer.searchBox.focus();
    });
    this.#follow(performance.getEntriesByType("navigation")[0]?.type === "reload");
  }

  // That a range was "the last 15m" is kept beside the address, where a copy does not take it.
  #follow(refresh = false) {
    const last = history.state?.last;
    try {
      this.state = cst.address.read(location.hash);
    } catch (error) {
      this.asking?.abort();
      this.state = cst.address.read("");
      this.#showQuestion();
      this.#fail(error);
      return;
    }
    if (last) Object.assign(this.state.main, refresh ? cst.times.last(last) : { last });
    this.#record("replaceState");
    this.load();
  }

  #record(method) {
    clearTimeout(this.unrecorded);
    this.unrecorded = null;
    history[method]({ last: this.state.main.last }, "", cst.address.write(this.state));
  }

  go(changes) {
    if (this.unrecorded) this.#record("replaceState");
    this.state = { ...this.state, ...changes };
    this.#record(cst.address.write(this.state) === location.hash ? "replaceState" : "pushState");
    this.load();
  }

  change(changes, name = "main") {
    this.go({ [name]: { ...this.state[name], ...changes } });
  }

  // Back undoes a zoom. Typing is recorded after a pause, since browsers limit changes of address.
  keepView(view) {
    const zoomed = String(view.zoom) !== String(this.state.view.zoom ?? []);
    this.state.view = view;
    clearTimeout(this.unrecorded);
    if (zoomed) this.#record("pushState");
    else this.unrecorded = setTimeout(() => this.#record("replaceState"), 100);
  }

  // A side is one range, so a change point is compared with one interval that is in none: that just
  // before it, unless another has over four times the samples.
  calmFor(changePoint, name = "main") {
    const { result, points } = this.panels[name].chart, whole = cst.times.of(result);
    const changePoints = result.regimes.map(cst.times.of), ends = [...changePoints.map(({ from }) => from), whole.to];
    const intervals = [whole.from, ...changePoints.map(({ to }) => to)]
      .map((from, index) => ({ from, to: ends[index], last: null }));
    const preceding = intervals[result.regimes.indexOf(changePoint)];
    const merit = (interval) => (interval === preceding ? 4 : 1) * points.reduce(
      (sum, { from, to, samples }) => sum + (from >= interval.from && to <= interval.to ? samples : 0), 0);
    return intervals.sort((a, b) => merit(b) - merit(a))[0];
  }

  compareChangePoint(changePoint, name = "main") {
    const side = this.state[name], before = { ...side, ...this.calmFor(changePoint, name) };
    this.go({ main: { ...side, ...cst.times.of(changePoint) }, before, view: {} });
  }

  #toggleComparison() {
    const { main, before } = this.state;
    const { from, to } = this.panels.main.chart.result ? cst.times.of(this.panels.main.chart.result) : main;
    const earlier = { ...main, from: Math.max(0, 2 * from - to), to: from, last: null };
    this.go({ before: before ? null : earlier, view: {} });
  }

  async #copyLink() {
    this.#record("replaceState");
    const link = cst.address.home() + location.hash;
    try {
      await navigator.clipboard.writeText(link);
      this.find("progress").textContent = "Copied, with absolute times";
    } catch { // there is no clipboard without TLS
      prompt("A link to this view, with absolute times", link);
    }
  }

  #showQuestion() {
    const { main, before } = this.state, { find } = this;
    this.panels.main.show(main, before ? "After" : "");
    if (before) this.panels.before.show(before, "Before");
    find("before").hidden = find("swap").hidden = !before;
    find("compare").setAttribute("aria-pressed", Boolean(before));
    document.title = `${main.query || "Everything"}, ${cst.times.text(main)} · cst`;
  }

  #setBusy(busy) {
    document.body.setAttribute("aria-busy", busy);
    this.find("progress").textContent = busy ? "Asking…" : "";
  }

  #fail(error) {
    this.results.showError(error);
    this.#setBusy(false);
  }

  // Each load cancels the one before, and draws only if it has not been cancelled itself.
  async load() {
    this.asking?.abort();
    clearTimeout(this.poll);
    const { signal } = this.asking = new AbortController(), { main, before, by } = this.state;
    const { fields } = cst.address, ask = (route, parameters) => this.#ask(route, parameters, signal);
    const askSide = (side, more) =>
      [ask("labels", { ...fields(side), query: "" }), ask("query", { ...fields(side), ...more })];
    this.#showQuestion();
    this.#setBusy(true);
    const replies = await Promise.all(before ? [...askSide(main, { top: 1 }), ...askSide(before, { top: 1 }),
      ask("diff", { ...fields(before, "before"), ...fields(main, "after"), flame: 1 })] :
      askSide(main, { top: 1000, flame: 1, by }));
    if (signal.aborted) return;
    const focused = document.activeElement.id;
    this.#showReplies(replies);
    this.#setBusy(false);
    if (focused) this.find(focused)?.focus();
  }

  #showReplies([labels, result, labelsBefore, resultBefore, comparison]) {
    for (const [panel, known, own] of [[this.panels.main, labels, result], [this.panels.before, labelsBefore, resultBefore]]) {
      if (known && !known.failure) panel.selector.offer(known);
      panel.chart.show(!own || own.failure ? null : own);
    }
    const { failure } = [result, resultBefore, comparison].find((reply) => reply?.failure) ?? {};
    if (failure) {
      this.results.showError(failure);
    } else if (comparison) {
      this.results.showComparison(comparison, { Before: resultBefore, After: result });
    } else if (!result.weight && labels.metrics?.length === 0) {
      this.panels.main.chart.show(null);
      this.results.showEmpty(result.notes);
      if (this.state.main.last) this.#awaitData();
    } else {
      const trouble = labels.failure ? [`No pick lists: ${labels.failure.message}`] : [];
      this.results.showResult({ ...result, notes: [...result.notes, ...trouble] }, Object.keys(labels.labels ?? {}));
    }
  }

  // Shows the first upload when it comes, and until then disturbs nothing.
  #awaitData() {
    const { signal } = this.asking;
    this.poll = setTimeout(async () => {
      const main = { ...this.state.main, ...cst.times.last(this.state.main.last) };
      const { metrics } = await this.#ask("labels", { ...cst.address.fields(main), query: "" }, signal);
      if (signal.aborted) return;
      if (!metrics?.length) return this.#awaitData();
      this.state.main = main;
      this.#record("replaceState");
      this.load();
    }, cst.FleetPage.POLL);
  }

  // The route's JSON, or {failure: {message, status}}.
  async #ask(route, parameters, signal) {
    try {
      const reply = await fetch(cst.address.route(route, parameters), { signal });
      const { status } = reply, json = await reply.json().catch(() => null);
      return reply.ok && json ? json :
        { failure: { status, message: json?.error ?? `The server's response (status ${status}) cannot be read.` } };
    } catch {
      return { failure: { message: "The server cannot be reached." } };
    }
  }
};

cst.page = new cst.FleetPage();
