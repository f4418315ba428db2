// The one table: it holds all its rows, and sorts, filters, pages and downloads them.
"use strict";

const PAGE_ROWS = 12;
const SHORT_TABLE = 25; // it needs no pages
const PRINTED_WHOLE = 1200; // some thirty sheets
const PRINTED_OF_MORE = 40;
const TONES = { 1: "gain", 0: "", "-1": "loss" };

const amount = (text) => parseFloat(text.replace(/[$,]/g, ""));
const allRows = (table) => [...table.columns[0].texts.keys()];

// Each word must be in the row. One that is a whole word somewhere, as KO is, does not find KORS.
function filtered(table, typed) {
  const split = (text) => ` ${text.toLowerCase().replace(/[\s/]+|[,;:]\s/g, " ")} `;
  const words = split(typed).split(" ").filter(Boolean);
  let rows = allRows(table);
  if (words.length) table.lines ??= rows.map((row) => split(table.columns.map((c) => c.texts[row]).join(" ")));
  for (const word of words) {
    const wanted = table.lines.some((line) => line.includes(` ${word} `)) ? ` ${word} ` : word;
    rows = rows.filter((row) => table.lines[row].includes(wanted));
  }
  return rows;
}

// Whichever way it goes, what is missing comes last.
function sorted(rows, column, direction) {
  if (!column) return rows;
  column.keys ??= column.right || column.texts.every((text) => /^(\d+|none)$/.test(text))
    ? column.texts.map(amount) : column.texts.map((text) => text || NaN);
  const keys = column.keys;
  const known = rows.filter((row) => !Number.isNaN(keys[row]));
  known.sort((a, b) => (keys[a] < keys[b] ? -direction : keys[a] > keys[b] ? direction : 0));
  return known.concat(rows.filter((row) => Number.isNaN(keys[row])));
}

function rowsOf({ content: table, view }) {
  return sorted(filtered(table, view.filter.value), table.columns.find((c) => c.name === view.by), view.direction);
}

function download(element) {
  const cell = (text, isNumber) => {
    if (isNumber && /^[-+]?\$?[\d,.]+%?$/.test(text)) return text.replace(/[+$,]/g, "");
    const safe = /^[-=+@\t\r]/.test(text) ? `'${text}` : text; // or a spreadsheet would run it
    return `"${safe.replaceAll('"', '""')}"`;
  };
  const { title, columns } = element.content;
  const lines = rowsOf(element).map((row) => columns.map((c) => cell(c.texts[row], c.right)));
  const text = [columns.map((c) => cell(c.name)), ...lines].map((line) => `${line.join(",")}\n`).join("");
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  make("a", { href, download: `${title.toLowerCase().replace(/\W+/g, "-")}.csv` }).click();
  URL.revokeObjectURL(href);
}

function buildTable(element) {
  const change = (more) => () => {
    if (isSelected(view.table)) getSelection().removeAllRanges();
    Object.assign(view, more());
    show(element);
  };
  const turn = (text, ariaLabel, step) => make("button", { ariaLabel, onclick: change(() => ({ page: view.page + step })) }, text);
  const view = {
    page: 0,
    filter: make("input", { type: "search", placeholder: element.dataset.hint ?? "Filter", ariaLabel: "Filter the rows", oninput: change(() => ({ page: 0 })) }),
    table: make("table"),
    count: make("span", { className: "count" }),
    back: turn("‹", "Previous page", -1),
    on: turn("›", "Next page", 1),
  };
  view.table.onclick = ({ target }) => {
    const by = target.closest("th")?.textContent;
    const direction = by === view.by ? -view.direction : 1;
    if (by) change(() => ({ by, direction, page: 0 }))();
    else if (getSelection().isCollapsed && !target.closest("a")) target.closest("tr")?.querySelector("a")?.click();
  };
  const save = make("button", { ariaLabel: "Download as CSV", onclick: () => download(element) }, "CSV");
  view.tools = make("div", { className: "tools" }, view.filter, view.count, view.back, view.on, save);
  element.append(view.tools, make("div", { className: "scroll" }, view.table));
  return view;
}

function tableRow(table, row, words) {
  const hasLinks = IS_SERVED || document.querySelector("[data-widget=pairs]");
  const cells = table.columns.map((column) => {
    const text = column.texts[row];
    const cell = make("td", { className: `cell ${column.right ? "right" : ""} ${TONES[column.tones?.[row] ?? 0]}` });
    if (hasLinks && (table.trades.length ? column === table.columns[0] : column.pairs)) {
      const href = table.trades.length ? linkTo("trade", table.trades[row]) : linkTo("pair", text);
      cell.append(make("a", { href }, text));
    } else if (column === table.columns.at(-1) && !column.right) {
      const marked = (part) => (words.length && typeof part === "string"
        ? part.split(/( )/).map((word) => (words.includes(word.toLowerCase()) ? make("mark", {}, word) : word)) : part);
      cell.append(make("div", {}, ...prose(text).flatMap(marked)));
    } else cell.append(text);
    return cell;
  });
  return make("tr", {}, ...cells);
}

widgets.table = (element, table) => {
  const view = (element.view ??= buildTable(element));
  const rows = rowsOf(element);
  const total = table.columns[0].texts.length;
  let size = total <= SHORT_TABLE && !("paged" in element.dataset) ? SHORT_TABLE : PAGE_ROWS;
  view.page = Math.max(0, Math.min(view.page, Math.ceil(rows.length / size) - 1));
  let first = view.page * size;
  if (isPrinting()) [first, size] = [0, rows.length <= PRINTED_WHOLE ? rows.length : PRINTED_OF_MORE];
  const page = rows.slice(first, first + size);

  const headings = table.columns.map(({ name, right }) => make("th", {
    className: `cell ${right ? "right" : ""}`,
    ariaSort: name !== view.by ? null : view.direction > 0 ? "ascending" : "descending",
  }, make("button", {}, name)));
  const words = view.filter.value.toLowerCase().split(/[\s/]+/).filter(Boolean);
  const body = make("tbody", {}, ...page.map((row) => tableRow(table, row, words)));
  morph(view.table, make("table", {}, make("thead", {}, make("tr", {}, ...headings)), body));

  const number = (count) => count.toLocaleString("en-US");
  const isPart = page.length < rows.length;
  view.count.textContent = isPart ? `${number(first + 1)}–${number(first + page.length)} of ${number(rows.length)}` : counted(rows.length, "row");
  if (isPart && isPrinting()) view.count.textContent = `The first ${page.length} of ${number(rows.length)} rows. Filter the table to print others, or download it.`;
  view.back.hidden = view.on.hidden = !isPart;
  view.back.disabled = first === 0;
  view.on.disabled = first + size >= rows.length;
  element.classList.toggle("long", page.length > SHORT_TABLE);
};

// The rows of a selection were held back until it ended.
document.addEventListener("selectionchange", () => {
  if (IS_SERVED && getSelection().isCollapsed) widgetsIn(document).filter((element) => element.view).forEach(show);
});
