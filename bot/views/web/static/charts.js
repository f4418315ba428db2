// Draws the figures that bot/views/charts.py describes, in the page's own colours.
"use strict";

const AXIS = {
  gridcolor: "--rule", linecolor: "--rule", zerolinecolor: "--muted", automargin: true, ticks: "",
  title: { standoff: 8 },
};
const LOOK = {
  font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "--soft" },
  paper_bgcolor: "--card",
  plot_bgcolor: "--card",
  margin: { l: 8, r: 8, t: 8, b: 8 },
  legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", traceorder: "normal" },
  hoverlabel: { bgcolor: "--card", bordercolor: "--rule", font: { color: "--ink" } },
  xaxis: { ...AXIS, showgrid: false, zeroline: false },
  yaxis: { ...AXIS, ticklabelstandoff: 4 },
};
const IS_TOUCH = matchMedia("(pointer: coarse)").matches;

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

function draw(element, figure) {
  element.figure = figure;
  // On a phone a drag must scroll the page, not zoom the chart.
  const layout = { template: { layout: LOOK }, dragmode: IS_TOUCH ? false : "zoom", ...figure.layout };
  const theme = getComputedStyle(document.documentElement);
  const config = { displayModeBar: false, responsive: true };
  return Plotly.react(element, prepared(figure.data, "", theme), prepared(layout, "", theme), config);
}

function drawCharts(root) {
  for (const source of root.querySelectorAll(".chart > script")) {
    draw(source.parentElement, JSON.parse(source.textContent));
  }
}

drawCharts(document);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const chart of document.querySelectorAll(".chart")) if (chart.figure) draw(chart, chart.figure);
});
