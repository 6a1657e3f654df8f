// The timeline: a lane for each thread, with its states, and its stalls and bursts underlined.
//
//   lanes = new cst.Lanes(element, result, {onRange([fromNs, toNs] or null)})    result: see page.c
//   lanes.show({range, times})     times: the episodes to outline, [{tid, startNs, durationNs}]

cst.Lanes = class {
  static ROW = 22;
  static AXIS = 18;
  #anchorX = null;

  constructor(element, result, { onRange }) {
    Object.assign(this, { result, onRange, range: null, times: [] });
    const bursts = result.findings.filter(({ kind }) => kind === "spin").flatMap((finding) =>
      finding.times.map((time) => ({ ...time, burst: true, stack: finding.function ?? "" })));
    this.episodes = [...bursts, ...result.stalls];
    this.canvas = cst.element("canvas", {
      class: "cst-strip", role: "img", "aria-label": "Each thread's states over time",
      onpointerdown: (event) => {
        if (event.button) return;
        this.#anchorX = event.offsetX;
        this.canvas.setPointerCapture(event.pointerId);
      },
      onpointermove: (event) => this.#move(event),
      onpointerup: (event) => this.#release(event),
      onlostpointercapture: () => { this.#anchorX = null; },
      onpointerleave: () => this.tooltip.hide(),
    });
    element.append(cst.element("div", { class: "cst-lanes" }, this.canvas));
    this.tooltip = new cst.Tooltip(element);
    cst.keepDrawn(this.canvas, () => this.show({}));
  }

  get #left() { return Math.min(150, this.canvas.clientWidth / 3); }

  xOf(ns) {
    const share = Math.max(0, Math.min(1, ns / this.result.durationNs));
    return this.#left + share * (this.canvas.clientWidth - this.#left);
  }

  #nsAt(x) {
    const share = (x - this.#left) / (this.canvas.clientWidth - this.#left);
    return Math.max(0, Math.min(1, share)) * this.result.durationNs;
  }

  #episodeAt({ offsetX, offsetY }) {
    const { ROW, AXIS } = cst.Lanes, ns = this.#nsAt(offsetX);
    const lane = this.result.lanes.list[Math.floor((offsetY - AXIS) / ROW)];
    return offsetX >= this.#left && this.episodes.find(({ tid, startNs, durationNs }) =>
      tid === lane?.tid && startNs <= ns && ns <= startNs + durationNs);
  }

  #move(event) {
    const episode = this.#episodeAt(event), { duration } = cst.format, x = this.#anchorX;
    if (x !== null && Math.abs(event.offsetX - x) > 3)
      this.onRange([Math.min(x, event.offsetX), Math.max(x, event.offsetX)].map((each) => this.#nsAt(each)));
    if (!episode) return this.tooltip.hide();
    const what = episode.burst ? "burst" : `${episode.idle ? "idle" : "waiting"} ${episode.cause ?? ""}`;
    this.tooltip.show(event.clientX, event.clientY, [`${duration(episode.durationNs)} ${what}`,
      `thread ${episode.tid}, at ${duration(Math.max(0, episode.startNs))}`, episode.stack]);
  }

  #release(event) {
    if (this.#anchorX === null || Math.abs(event.offsetX - this.#anchorX) > 3) return;
    const episode = this.#episodeAt(event);
    this.onRange(episode ? [episode.startNs, episode.startNs + episode.durationNs] : null);
  }

  show(changes) {
    Object.assign(this, changes);
    const { ROW, AXIS } = cst.Lanes, { lanes, durationNs } = this.result;
    const width = this.canvas.clientWidth, height = AXIS + ROW * lanes.list.length;
    const context = cst.freshCanvas(this.canvas, width, height), palette = cst.palette(this.canvas);
    context.font = `11px ${palette.get("font")}`;
    context.fillStyle = palette.get("muted");
    for (const ns of cst.timeTicks(durationNs, width - this.#left)) {
      context.fillRect(this.xOf(ns), 4, 1, AXIS - 6);
      context.fillText(cst.format.duration(ns), this.xOf(ns) + 4, 12);
    }
    lanes.list.forEach((lane, index) => this.#paintLane(context, palette, lane, AXIS + ROW * index));
    if (!this.range) return;
    const [from, to] = this.range.map((ns) => this.xOf(ns));
    context.globalAlpha = 0.65;
    context.fillStyle = palette.get("paper");
    context.fillRect(this.#left, AXIS, from - this.#left, height);
    context.fillRect(to, AXIS, width - to, height);
  }

  #paintLane(context, palette, { tid, name, percents }, top) {
    const { cellNs, startNs } = this.result.lanes, height = cst.Lanes.ROW - 7;
    const colours = [palette.code("program"), palette.get("line"), palette.code("kernel")];
    context.fillStyle = palette.get("ink");
    context.fillText(`${name} ${tid}`, 0, top + 13, this.#left - 6);
    for (let cell = 0; 3 * cell < percents.length; cell++) {
      const [from, to] = [cell, cell + 1].map((each) => Math.round(this.xOf(startNs + each * cellNs)));
      let y = top + 1 + height;
      for (const state of [0, 2, 1]) { // on a CPU, runnable, blocked
        const part = height * percents[3 * cell + state] / 100;
        context.fillStyle = colours[state];
        context.fillRect(from, y -= part, to - from, part);
      }
    }
    const extent = (each) => [this.xOf(each.startNs),
      Math.max(2, this.xOf(each.startNs + each.durationNs) - this.xOf(each.startNs))];
    context.fillStyle = "#d6455d";
    for (const [x, width] of this.episodes.filter((each) => each.tid === tid && !each.idle).map(extent))
      context.fillRect(x, top + height + 1, width, 3);
    context.strokeStyle = palette.get("accent");
    context.lineWidth = 2;
    for (const [x, width] of this.times.filter((each) => each.tid === tid).map(extent))
      context.strokeRect(x, top + 1, width, height + 4);
  }
};
