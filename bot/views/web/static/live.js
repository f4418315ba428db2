// Keeps a dashboard page up to date, and says so when it cannot.
"use strict";

const REFRESH_MS = 3000;
const PATIENCE_MS = 20000;
let shown = document.querySelector("main").dataset.digest;

async function refresh() {
  // Not location.href: fetch refuses an address that holds a password.
  const address = location.origin + location.pathname + location.search;
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const [old, fresh] = [document, page].map((each) => each.querySelector("main"));
  const isInUse = old.contains(document.activeElement) && document.activeElement.matches("input, select");
  if (fresh.dataset.digest === shown || isInUse) return;
  if (fresh.querySelector(".chart") && !window.Plotly) return location.reload(); // its first chart

  shown = fresh.dataset.digest;
  document.title = page.title;
  const places = [...old.querySelectorAll(".scroll")].map((box) => [box.scrollLeft, box.scrollTop]);
  for (const chart of old.querySelectorAll(".js-plotly-plot")) Plotly.purge(chart);
  old.replaceWith(fresh);
  fresh.querySelectorAll(".scroll").forEach((box, n) => box.scrollTo(...(places[n] ?? [0, 0])));
  drawCharts(fresh);
  drawPairs(fresh);
}

async function keepFresh() {
  if (!document.hidden) {
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(keepFresh, REFRESH_MS);
}

setTimeout(keepFresh, REFRESH_MS);
