// Zoom and search for the SVG flame graph. All that it knows, it reads from the picture.
"use strict";
(() => {
  const MARGIN = 20, WIDTH = 1160, INSET = 4, COLUMN = 6.65, SLACK = 0.001; // as in svg.c
  const svg = document.documentElement;
  const group = document.getElementById("boxes"), status = document.getElementById("status");
  const boxes = [...group.children].map((element) => {
    const [title, rect, label] = element.children;
    const [x, y, width] = ["x", "y", "width"].map((key) => Number(rect.getAttribute(key)));
    const tip = title.textContent;
    return { element, rect, label, tip, x, y, width, name: /^(.*) \([\d,]+ sample/s.exec(tip)[1] };
  });
  if (!boxes.length) return;
  const hint = status.textContent + " Click to zoom.";
  let query = "";

  function cut(name, width) {
    const columns = Math.floor((width - 2 * INSET) / COLUMN), characters = [...name];
    const used = (text) => text.reduce((sum, each) => sum + (each < "\u0800" ? 1 : 2), 0);
    if (used(characters) <= columns) return name;
    if (columns < 3) return "";
    const kept = characters.slice(0, columns - 1);
    while (used(kept) >= columns) kept.pop();
    return kept.join("") + "…";
  }

  const within = (inner, outer) =>
    inner.x > outer.x - SLACK && inner.x + inner.width < outer.x + outer.width + SLACK;

  function zoom(target) {
    const scale = WIDTH / target.width;
    for (const box of boxes) {
      const caller = box.y < target.y, shown = caller ? within(target, box) : within(box, target);
      box.element.classList.toggle("hidden", !shown);
      box.element.classList.toggle("caller", caller);
      if (!shown) continue;
      const x = MARGIN + (caller ? 0 : (box.x - target.x) * scale);
      const width = caller ? WIDTH : box.width * scale;
      box.rect.setAttribute("x", x);
      box.rect.setAttribute("width", width);
      box.label.setAttribute("x", x + INSET);
      box.label.textContent = cut(box.name, width);
    }
    resetButton.classList.toggle("hidden", target === boxes[0]);
  }

  function search(text) {
    query = text;
    let pattern = null, matched = 0, countedUntil = 0;
    try { pattern = new RegExp(text, "i"); } catch { /* then it is only plain text */ }
    for (const box of boxes) {
      const matches = box !== boxes[0] &&
        (box.name.toLowerCase().includes(text.toLowerCase()) || pattern?.test(box.name));
      box.element.classList.toggle("unmatched", text !== "" && !matches);
      if (matches && box.x > countedUntil - SLACK) { // not under a match that was counted
        matched += box.width;
        countedUntil = box.x + box.width;
      }
    }
    const floor = group.dataset.leftOut === "0" ? "" : "at least ";
    searchButton.textContent =
      text ? `“${text}”: ${floor}${(100 * matched / WIDTH).toFixed(1)}% of all` : "Search ( / )";
  }

  function ask() {
    search(prompt("Find functions, by text or a regular expression:", query) ?? query);
  }

  function button(id, y, text, action) {
    const element = document.createElementNS(svg.namespaceURI, "text");
    for (const [key, value] of Object.entries({ id, class: "button", x: MARGIN + WIDTH, y }))
      element.setAttribute(key, value);
    element.textContent = text;
    element.addEventListener("click", action);
    return svg.appendChild(element);
  }

  const searchButton = button("search", 82, "Search ( / )", ask);
  const resetButton = button("reset", 55, "Reset zoom (Esc)", () => zoom(boxes[0]));
  resetButton.classList.add("hidden");
  svg.classList.add("live");
  status.textContent = hint;
  for (const box of boxes) {
    box.element.addEventListener("click", () => zoom(box));
    box.element.addEventListener("pointerenter", () => { status.textContent = box.tip; });
  }
  group.addEventListener("pointerleave", () => { status.textContent = hint; });
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      zoom(boxes[0]);
      search("");
    } else if (event.key === "/") {
      event.preventDefault();
      ask();
    }
  });
})();
