// Tooltips on the drawings, by pointer or by keyboard, and the marks that tie a shape to its rows.

const tooltip = document.getElementById("tooltip");

function showTooltip(shape, x, y) {
  tooltip.hidden = false;
  tooltip.textContent = shape.getAttribute("aria-label");
  const left = Math.min(x + 14, document.documentElement.clientWidth - tooltip.offsetWidth - 6);
  const above = y - tooltip.offsetHeight - 12;
  tooltip.style.left = `${Math.max(left, 0)}px`;
  tooltip.style.top = `${above < 0 ? y + 18 : above}px`;
}

/** A copy of the shape's outline on top of all others; for one too small to see, a ring around it. */
function outline(shape) {
  const box = shape.getBBox();
  const isTiny = Math.max(box.width, box.height) < 10;
  const line = document.createElementNS(shape.namespaceURI, isTiny ? "circle" : "path");
  const attributes = isTiny
    ? { cx: box.x + box.width / 2, cy: box.y + box.height / 2, r: 7 }
    : { d: shape.querySelector("path").getAttribute("d") };
  for (const [name, value] of Object.entries(attributes)) line.setAttribute(name, value);
  line.classList.add("marked-outline");
  shape.ownerSVGElement.append(line);
}

/** Marks the shapes and rows of this name in the section, and no others. Returns the rows. */
function mark(section, name) {
  for (const line of section.querySelectorAll(".marked-outline")) line.remove();
  for (const row of section.querySelectorAll(".marked")) row.classList.remove("marked");
  const quoted = `"${CSS.escape(name)}"`;
  section.querySelectorAll(`[data-mark=${quoted}]`).forEach(outline);
  const rows = section.querySelectorAll(`[data-marks=${quoted}]`);
  for (const row of rows) row.classList.add("marked");
  return rows;
}

/** Scrolls each table to the shape's row, but not the page, which would take the drawing away. */
function choose(shape) {
  for (const row of mark(shape.closest("section"), shape.dataset.mark)) {
    const listing = row.closest(".listing");
    listing.scrollTop = row.offsetTop - listing.clientHeight / 2;
  }
}

function stepThrough(drawing, shapes) {
  let place = -1;
  drawing.tabIndex = 0;
  drawing.setAttribute("aria-description", "The arrow keys go from shape to shape.");
  drawing.addEventListener("keydown", (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") tooltip.hidden = true;
    if (!step) return;
    event.preventDefault();
    place = (Math.max(place + step, -1) + shapes.length) % shapes.length;
    const box = shapes[place].getBoundingClientRect();
    choose(shapes[place]);
    showTooltip(shapes[place], box.x + box.width / 2, box.y);
  });
  drawing.addEventListener("blur", () => { tooltip.hidden = true; });
}

for (const drawing of document.querySelectorAll("figure svg")) {
  const shapes = [...drawing.querySelectorAll("[data-mark]")];
  for (const shape of shapes) {
    // The browser's own tooltip is slow, ignores touch, and would show beside ours.
    const title = shape.querySelector("title");
    shape.setAttribute("role", "img");
    shape.setAttribute("aria-label", title.textContent);
    title.remove();
  }
  if (shapes.length) stepThrough(drawing, shapes);
}

for (const type of ["pointermove", "pointerdown"]) {
  addEventListener(type, (event) => {
    const shape = event.target.closest?.("[data-mark]");
    tooltip.hidden = true;
    if (shape) showTooltip(shape, event.clientX, event.clientY);
    if (shape && type === "pointerdown") choose(shape);
  });
}
addEventListener("scroll", () => { tooltip.hidden = true; });
