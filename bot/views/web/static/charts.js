// Draws the figures that bot/views/web/charts.py describes, in the page's own colours.
"use strict";

const AXIS = {
  gridcolor: "--rule", linecolor: "--rule", zerolinecolor: "--muted", automargin: true, ticks: "",
  title: { standoff: 8 },
};
const LOOK = {
  font: { family: getComputedStyle(document.body).fontFamily, color: "--soft" },
  paper_bgcolor: "--card",
  plot_bgcolor: "--card",
  margin: { l: 8, r: 8, t: 8, b: 8 },
  legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", traceorder: "normal" },
  hoverlabel: { bgcolor: "--card", bordercolor: "--rule", font: { color: "--ink" } },
  xaxis: { ...AXIS, showgrid: false, zeroline: false },
  yaxis: { ...AXIS, ticklabelstandoff: 4 },
};
const IS_TOUCH = matchMedia("(pointer: coarse)").matches;
const LEAST_PINCH = 0.05; // between the fingers, as a share of the chart's width

// Plotly reads its strings as markup, so all but our own templates are escaped.
function prepared(value, key, theme) {
  if (Array.isArray(value)) return value.map((item) => prepared(item, key, theme));
  if (value && typeof value === "object") {
    return Object.fromEntries(Object.entries(value).map(([k, v]) => [k, prepared(v, k, theme)]));
  }
  if (typeof value !== "string" || key === "hovertemplate" || key === "texttemplate") return value;
  if (key.includes("color") && value.startsWith("--")) return theme.getPropertyValue(value).trim();
  return value.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

// Plotly has no pinch. The dates that were under two fingers move to where the fingers are lifted.
function followPinch(element, zoomTo) {
  const shares = (touches) => {
    const { left, width } = element.querySelector(".nsewdrag").getBoundingClientRect();
    return [...touches].map(({ clientX }) => (clientX - left) / width).sort((a, b) => a - b);
  };
  element.style.touchAction = "pan-y";
  element.ontouchstart = ({ touches }) => (element.pinch = touches.length === 2 ? { from: shares(touches) } : {});
  element.ontouchmove = ({ touches }) => element.pinch.from && touches.length === 2 && (element.pinch.to = shares(touches));
  element.ontouchend = () => {
    const { from, to } = element.pinch;
    element.pinch = {};
    if (!to || Math.min(from[1] - from[0], to[1] - to[0]) < LEAST_PINCH) return;
    const [first, last] = element.layout.xaxis.range.map((moment) => Date.parse(moment.slice(0, 10)));
    const was = (share) => from[0] + ((share - to[0]) * (from[1] - from[0])) / (to[1] - to[0]);
    const range = [0, 1].map((share) => new Date(first + was(share) * (last - first)).toISOString().slice(0, 10));
    if (range[0] < range[1]) zoomTo(...range);
  };
}

// The reader's zoom lasts for as long as `revision` stays the same.
function draw(element, { data, layout }, revision = "kept") {
  const whole = {
    template: { layout: LOOK },
    dragmode: IS_TOUCH ? false : "zoom", // on a phone a drag must scroll the page
    uirevision: revision,
    font: { size: isPrinting() ? 10 : 12 },
    width: element.clientWidth,
    ...layout,
    height: element.clientHeight,
  };
  if (IS_TOUCH && layout.xaxis?.type === "date") {
    followPinch(element, (from, to) => {
      if (layout.meta?.linked) return setRange(from, to);
      const isWhole = from <= data[0].x[0] && to >= data[0].x.at(-1);
      element.pinched = isWhole ? null : { revision, range: [from, to] };
      draw(element, { data, layout }, revision);
    });
    const range = element.pinched?.revision === revision ? element.pinched.range : layout.xaxis.range;
    whole.xaxis = { ...layout.xaxis, ...(range ? { range, autorange: false } : { autorange: true }) };
  }
  const theme = getComputedStyle(document.documentElement);
  const doubleClick = IS_TOUCH ? false : "autosize"; // Plotly takes a pinch for a double click
  Plotly.react(element, prepared(data, "", theme), prepared(whole, "", theme), { displayModeBar: false, doubleClick });
}

const linkedCharts = () => widgetsIn(document).filter((element) => element.content?.layout?.meta?.linked);

// The days from `from` to `to`, and the close before them, from which the lines then start.
function within({ data, layout }, from, to) {
  const cut = data.map((trace) => {
    const first = Math.max(trace.x.findLastIndex((day) => day < from), 0);
    const end = trace.x.findLastIndex((day) => day <= to) + 1;
    return { ...trace, x: trace.x.slice(first, end), y: trace.y.slice(first, end) };
  });
  const level = cut.at(-1).y[0];
  const rebased = { scale: (y, start) => (y * level) / start, shift: (y, start) => y - start }[layout.meta.rebase];
  if (rebased && from > data[0].x[0]) for (const trace of cut) trace.y = trace.y.map((y, _, all) => rebased(y, all[0]));
  const days = linkedCharts()[0].content.data[0].x;
  const range = [days.findLast((day) => day < from) ?? days[0], days.findLast((day) => day <= to) ?? days[0]];
  return { data: cut, layout: { ...layout, xaxis: { ...layout.xaxis, range }, yaxis: { ...layout.yaxis, fixedrange: true } } };
}

const rangeAsked = () => ["from", "to"].map((end) => address().get(end) ?? "");
let rangeShown = rangeAsked().join();

function setRange(from, to) {
  setAddress({ from, to });
  showRange();
}

function showRange() {
  rangeShown = rangeAsked().join();
  for (const element of [...linkedCharts(), ...document.querySelectorAll("[data-widget=range]")]) show(element);
}

widgets.chart = (element, figure) => {
  if (!figure.layout.meta?.linked) return draw(element, figure);
  const [from, to] = rangeAsked();
  draw(element, within(figure, from, to || "9999"), `${from} to ${to}`);
  element.removeAllListeners("plotly_relayout");
  element.on("plotly_relayout", (change) => {
    const ends = [0, 1].map((end) => change[`xaxis.range[${end}]`]?.slice(0, 10));
    if (ends[0] || change["xaxis.autorange"]) setRange(...ends);
  });
};

// The buttons and lists that choose the linked charts' range.
widgets.range = (element, { first, last }) => {
  const [from, to] = rangeAsked();
  const [years, ...ends] = element.querySelectorAll("select, input");
  for (const button of element.querySelectorAll("button")) {
    const start = new Date(last);
    start.setUTCMonth(start.getUTCMonth() - button.value);
    const since = button.value ? start.toISOString().slice(0, 10) : "";
    button.hidden = since !== "" && since <= first;
    button.ariaPressed = from === since && !to;
    button.onclick = () => setRange(since);
  }
  for (let year = parseInt(first) + years.length - 1; year <= parseInt(last); year++) years.add(new Option(year));
  years.value = from.endsWith("-01-01") && to === `${parseInt(from)}-12-31` ? parseInt(from) : "";
  years.onchange = () => (years.value ? setRange(`${years.value}-01-01`, `${years.value}-12-31`) : setRange());
  ends.forEach((end, n) => {
    if (end !== document.activeElement) end.value = [from || first, to || last][n];
    end.onchange = () => ends[0].value < ends[1].value && setRange(ends[0].value, ends[1].value);
  });
};

ready.then(() => {
  let width = innerWidth;
  addEventListener("resize", () => width !== (width = innerWidth) && showAll());
  addEventListener("hashchange", () => rangeAsked().join() !== rangeShown && showRange());
});
