// Searching and sorting the tables, and going through their rows by keyboard.

const FEWEST_ROWS_TO_SEARCH = 13;

/** Without case or accents, so that "sao" finds São Paulo. */
function plain(text) {
  return text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
}

function addSearch(section, rows) {
  const label = Object.assign(document.createElement("label"), { className: "search" });
  const input = Object.assign(document.createElement("input"), { type: "search", placeholder: "Search by name" });
  const count = document.createElement("output");
  const names = rows.map((row) =>
    plain([...[...row.querySelectorAll(".words")].map((cell) => cell.textContent), ...Object.values(row.dataset)].join(" ")));
  const search = () => {
    const words = plain(input.value).split(/\s+/);
    rows.forEach((row, place) => { row.hidden = !words.every((word) => names[place].includes(word)); });
    const found = rows.filter((row) => !row.hidden);
    count.value = `${found.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows`;
    mark(section, (input.value.trim() && found[0]?.dataset.marks) || "");
  };
  input.setAttribute("aria-label", "Search by name");
  input.addEventListener("input", search);
  label.append(input, count);
  section.querySelector(".tables").prepend(label);
  search();
}

/** Names sort up and figures down at first. Rows with no figure stay last either way. */
function sortBy(heading) {
  const table = heading.closest("table");
  const isWords = heading.classList.contains("words");
  const before = heading.getAttribute("aria-sort");
  const ascending = before ? before === "descending" : isWords;
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: cell?.dataset.order ?? (isWords ? cell?.textContent : undefined), isFigure: cell?.dataset.order };
  });
  const sorted = keyed.filter(({ key }) => key !== undefined).sort((a, b) =>
    (ascending ? 1 : -1) * (a.isFigure && b.isFigure ? a.key - b.key : compare(a.key, b.key)));
  const rest = keyed.filter(({ key }) => key === undefined);
  table.tBodies[0].append(...[...sorted, ...rest].map(({ row }) => row));
}

function addSorting(heading) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: heading.textContent });
  button.addEventListener("click", () => sortBy(heading));
  heading.replaceChildren(button);
}

/** A table is one stop for Tab, and the arrow keys go through its rows. */
function addMarking(section, listing) {
  const pick = (row) => {
    if (!row) return;
    mark(section, row.dataset.marks);
    row.tabIndex = -1;
    row.focus();
  };
  listing.addEventListener("click", (event) => pick(event.target.closest("[data-marks]")));
  listing.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const rows = [...listing.querySelectorAll("[data-marks]:not([hidden])")];
    pick(rows[rows.indexOf(document.activeElement) + step]);
  });
}

for (const section of document.querySelectorAll("section")) {
  const rows = [...section.querySelectorAll("tbody tr")];
  if (rows.length >= FEWEST_ROWS_TO_SEARCH) addSearch(section, rows);
  if (rows.length > 1) section.querySelectorAll("th").forEach(addSorting);
  for (const listing of section.querySelectorAll(".listing:has([data-marks])")) addMarking(section, listing);
}
