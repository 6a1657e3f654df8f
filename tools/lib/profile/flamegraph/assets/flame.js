// The flame graph, root at the top. It paints only the rows that are scrolled into view.
//
//   graph = new cst.FlameGraph(element, {
//     onZoom(path),            the user zoomed; a path is the function ids from the root down
//     describe(box),           the tooltip's lines
//     colour(box, palette),    a CSS colour, in place of the one for the box's kind
//     figure(box),             short text for its right end, in place of its share
//   })                         all are optional
//   graph.show(root, {zoom: path, highlight: Set of function ids})    see model.js for boxes
//   graph.rows                 what is laid out, by depth: [{box, x, width}]

cst.FlameGraph = class {
  static ROW = 20;
  static NARROWEST = 0.5;

  constructor(element, options = {}) {
    this.options = options;
    this.rows = [];
    this.canvas = cst.element("canvas", {
      onpointermove: (event) => this.#point(this.#placeAt(event), event.clientX, event.clientY),
      onpointerleave: () => this.#point(null),
      onclick: (event) => this.#zoomTo(this.#placeAt(event)?.box),
    });
    this.sheet = cst.element("div", {}, this.canvas);
    this.scroller = cst.element("div", {
      class: "cst-flame", tabindex: 0, role: "application",
      "aria-label": "Flame graph. Arrow keys move, Enter zooms in and Backspace zooms out.",
      onscroll: () => this.#paint(),
      onkeydown: (event) => this.#press(event),
      onblur: () => this.#point(null),
    }, this.sheet);
    element.append(this.scroller);
    this.tooltip = new cst.Tooltip(element);
    cst.keepDrawn(this.scroller, () => this.root && this.#layOut());
  }

  show(root, { zoom = [], highlight = null } = {}) {
    this.root = this.zoomed = root;
    this.highlight = highlight;
    for (const id of zoom) { // as far as the path exists in this tree
      const next = this.zoomed.children.find((box) => box.function.id === id);
      if (!next) break;
      this.zoomed = next;
    }
    this.#layOut();
  }

  #layOut() {
    const { ROW, NARROWEST } = cst.FlameGraph, width = this.sheet.clientWidth;
    const scale = width / this.zoomed.weight;
    this.rows = [];
    this.crowds = [];
    for (let box = this.zoomed; box?.weight; box = box.parent)
      this.rows[box.depth] = [{ box, x: 0, width }];
    for (let above = this.rows.at(-1); above;) {
      const row = [];
      for (let { box: parent, x } of above) {
        let crowd = 0;
        for (const box of parent.children) {
          if (box.weight * scale < NARROWEST) {
            crowd += box.weight * scale;
            continue;
          }
          row.push({ box, x, width: box.weight * scale });
          x += box.weight * scale;
        }
        if (crowd >= 1) this.crowds.push({ depth: parent.depth + 1, x, width: crowd });
      }
      above = row.length ? row : null;
      if (above) this.rows.push(row);
    }
    this.sheet.style.height = `${Math.max(this.rows.length + 1, 4) * ROW}px`;
    this.pointed = null;
    this.tooltip.hide();
    this.#paint();
  }

  #paint() {
    const { ROW } = cst.FlameGraph, { scrollTop, clientHeight } = this.scroller;
    const width = this.sheet.clientWidth, palette = cst.palette(this.scroller);
    const context = cst.freshCanvas(this.canvas, width, clientHeight);
    context.font = `12px ${palette.get("font")}`;
    context.textBaseline = "middle";
    if (!this.rows.length) {
      context.fillStyle = palette.get("muted");
      context.textAlign = "center";
      context.fillText("Nothing was sampled here.", width / 2, clientHeight / 2);
    }
    const first = Math.floor(scrollTop / ROW), end = Math.ceil((scrollTop + clientHeight) / ROW);
    this.#paintCrowds(context, palette, scrollTop);
    for (const place of this.rows.slice(first, end).flat())
      this.#paintBox(context, palette, place, place.box.depth * ROW - scrollTop);
  }

  // Callees too narrow to draw become stripes, since a gap would read as the caller's own time.
  #paintCrowds(context, palette, scrollTop) {
    const { ROW } = cst.FlameGraph;
    context.strokeStyle = palette.code("thread");
    context.lineWidth = ROW - 1;
    context.setLineDash([1, 1]);
    context.beginPath();
    for (const { depth, x, width } of this.crowds) {
      const y = depth * ROW - scrollTop + (ROW - 1) / 2;
      context.moveTo(Math.round(x), y);
      context.lineTo(x + width, y);
    }
    context.stroke();
    context.setLineDash([]);
  }

  #paintBox(context, palette, { box, x, width }, y) {
    const { ROW } = cst.FlameGraph, { id, kind, shade, name } = box.function;
    const faded = this.highlight && !this.highlight.has(id);
    context.globalAlpha = box.depth < this.zoomed.depth ? 0.55 : 1;
    context.fillStyle = faded ? palette.get("faded") :
      this.options.colour?.(box, palette) ?? palette.code(kind, shade, box.inlined);
    context.beginPath();
    context.roundRect(x, y, width - Math.min(1, width / 4), ROW - 1, width > 6 ? 3 : 0);
    context.fill();
    if (box === this.pointed?.box || (width > 6 && box.function === this.pointed?.box.function)) {
      context.strokeStyle = palette.get("ink");
      context.lineWidth = box === this.pointed.box ? 1.5 : 0.5;
      context.stroke();
    }
    if (width < 28) return;
    context.fillStyle = palette.get(faded ? "muted" : "box-ink");
    const label = this.#cut(context, name, width - 10);
    context.fillText(label, x + 5, y + ROW / 2);
    if (width - context.measureText(label).width < 70) return;
    const share = this.options.figure?.(box) ?? cst.format.percent(box.weight / this.root.weight);
    context.globalAlpha *= 0.62;
    context.fillText(share, x + width - 7 - context.measureText(share).width, y + ROW / 2);
  }

  #cut(context, name, room) {
    const needed = context.measureText(name).width;
    if (needed <= room) return name;
    const kept = [...name].slice(0, Math.ceil(name.length * room / needed));
    while (kept.length && context.measureText(`${kept.join("")}…`).width > room) kept.pop();
    return kept.length > 1 ? `${kept.join("")}…` : "";
  }

  #placeAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / cst.FlameGraph.ROW)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width) ?? null;
  }

  #point(place, x, y) {
    const describe = this.options.describe ??
      ((box) => [box.function.name, cst.format.samples(box.samples)]);
    if (place) this.tooltip.show(x, y, describe(place.box));
    else this.tooltip.hide();
    if (place === this.pointed) return;
    this.pointed = place;
    this.canvas.style.cursor = place ? "pointer" : "";
    this.#paint();
  }

  #zoomTo(box) {
    if (!box) return;
    const path = [];
    for (let step = box; step.parent; step = step.parent) path.push(step.function.id);
    this.zoomed = box;
    this.#layOut();
    this.options.onZoom?.(path.reverse());
  }

  #press(event) {
    if (!this.rows.length || event.altKey || event.ctrlKey || event.metaKey) return;
    const here = this.pointed ?? this.rows[this.zoomed.depth][0], { box } = here;
    const row = this.rows[box.depth], index = row.indexOf(here);
    const zoom = (target) => {
      this.#zoomTo(target);
      return this.rows[this.zoomed.depth][0];
    };
    const move = {
      ArrowLeft: () => row[index - 1],
      ArrowRight: () => row[index + 1],
      ArrowUp: () => this.rows[box.depth - 1]?.find((place) => place.box === box.parent),
      ArrowDown: () => this.rows[box.depth + 1]?.filter((place) => place.box.parent === box)
        .sort((a, b) => b.width - a.width)[0],
      Enter: () => zoom(box),
      Backspace: () => zoom(this.zoomed.parent),
    }[event.key];
    if (!move) return;
    event.preventDefault();
    this.#reveal(move() ?? here);
  }

  #reveal(place) {
    const { ROW } = cst.FlameGraph, { scroller } = this, y = place.box.depth * ROW;
    scroller.scrollTop = Math.max(Math.min(scroller.scrollTop, y), y + ROW - scroller.clientHeight);
    const { left, top } = scroller.getBoundingClientRect();
    this.#point(place, left + place.x, top + y - scroller.scrollTop + ROW / 2);
  }
};
