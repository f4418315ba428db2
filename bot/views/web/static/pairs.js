// Unpacks what bot/views/web/pair_charts.py packed, and draws one pair at a time.
"use strict";

const MISSING = 0xffff;
const DOLLAR = 1e6;
const LONGEST_CLOSURE = 10; // days; after a longer gap the pair was not being watched
const chosen = {}; // the reader's choices, which outlast a refresh of the dashboard

const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer;
const isoDate = (day) => new Date(day * 864e5).toISOString().slice(0, 10);

// The pair's readings, cut into the stretches in which it was watched or held.
function stretchesOf(pair, series) {
  const scales = new Float32Array(bytes(pair.scales));
  const steps = new Uint16Array(bytes(pair.steps));
  const length = steps.length / series.length;
  const stretches = [];
  for (let row = 0, before = -Infinity; row < length; row++) {
    const reading = {};
    series.forEach((name, column) => {
      const step = steps[column * length + row];
      reading[name] = step === MISSING ? null : scales[column] + step * scales[series.length + column];
    });
    reading.date = isoDate(reading.day);
    if (reading.day - before > LONGEST_CLOSURE) stretches.push([]);
    stretches.at(-1).push(reading);
    before = reading.day;
  }
  return stretches;
}

// On a long watch list, a morning without a signal or a trade has only z and the closes.
const hasOnlyZ = (readings) => readings.some((r) => r.spread === null && r.z !== null);

// The same readings in deviations. Such a morning is given the nearest threshold before it.
function inDeviations(readings) {
  let threshold = readings.find((r) => r.threshold !== null)?.threshold ?? null;
  return readings.map((r) => {
    threshold = r.threshold ?? threshold;
    return { ...r, spread: r.z, centre: 0, width: 1, threshold };
  });
}

function pairFigures(pair, stretch) {
  const onlyZ = hasOnlyZ(stretch);
  const readings = onlyZ ? inDeviations(stretch) : stretch;
  const x = readings.map((reading) => reading.date);
  const line = (name, value, color, width, more) =>
    ({ name, x, y: readings.map(value), mode: "lines", line: { color, width }, ...more });
  const edge = (sign) => (r) => ([r.centre, r.width, r.threshold].includes(null) ? null : r.centre + sign * r.width * r.threshold);
  const overTime = { xaxis: { type: "date", hoverformat: "%Y-%m-%d" }, hovermode: "x unified" };

  const marks = (name, symbol, color, trades, day, text) => {
    const within = trades.filter((trade) => day(trade) >= x[0] && day(trade) <= x.at(-1));
    const at = (trade) => readings.findLast((reading) => reading.date <= day(trade)).spread;
    const marker = { symbol, color, size: 12, line: { color: "--card", width: 1 } };
    return {
      name, marker, mode: "markers", x: within.map(day), y: within.map(at),
      text: within.map(text), hovertemplate: "%{text}<extra></extra>",
    };
  };
  const trades = pair.trades.map((t) => ({ ...t, reason: t.exit_reason?.replaceAll("_", " "), pnl: Math.round(t.pnl / DOLLAR) }));
  const entries = (side, symbol, [long, short]) =>
    marks(`Long ${long}`, symbol, "--ink", trades.filter((t) => t.side === side), (t) => t.entered, () => `long ${long}, short ${short}`);
  const exits = (name, color, keep) =>
    marks(name, "circle", color, trades.filter((t) => t.exited && keep(t.pnl)), (t) => t.exited, (t) => `${t.reason}: ${t.pnl} USD`);
  const quiet = { showlegend: false, hoverinfo: "skip" };
  const spread = [
    line("", edge(-1), "--rule", 0, quiet),
    line("", edge(1), "--rule", 0, { ...quiet, fill: "tonexty", fillcolor: "--accent-wash" }),
    line("", (r) => r.centre, "--muted", 1, { ...quiet, line: { color: "--muted", width: 1, dash: "dot" } }),
    ...(onlyZ ? [line("z", (r) => r.z, "--accent", 1.8)] : [
      line("Spread", (r) => r.spread, "--muted", 1.2),
      line("Filtered state", (r) => r.state, "--accent", 1.8, {
        customdata: readings.map((r) => r.z), hovertemplate: "%{y}, z = %{customdata:.2f}",
      }),
    ]),
    entries(1, "triangle-up", pair.legs),
    entries(-1, "triangle-down", pair.legs.toReversed()),
    exits("Exit, won", "--gain", (pnl) => pnl > 0),
    exits("Exit, lost", "--loss", (pnl) => pnl <= 0),
  ];

  const price = (color) => ({ tickfont: { color }, hoverformat: ",.2f" });
  const model = { ...overTime, showlegend: false, hoversubplots: "axis", grid: { rows: 4, columns: 1, ygap: 0.2 } };
  const parameters = [..."ABCD"].map((name, row) => {
    const number = row ? row + 1 : "";
    model[`yaxis${number}`] = { title: { text: name }, nticks: 4, hoverformat: ".4f", automargin: false };
    return line(name, (r) => r[name], "--accent", 1.2, { yaxis: `y${number}` });
  });
  return {
    spread: { data: spread, layout: { ...overTime, yaxis: { hoverformat: ".4f", zeroline: false } } },
    prices: {
      data: [
        line(pair.legs[0], (r) => r.close_y, "--accent", 1.6),
        line(pair.legs[1], (r) => r.close_x, "--second", 1.6, { yaxis: "y2" }),
      ],
      layout: {
        ...overTime,
        yaxis: price("--accent"),
        yaxis2: { ...price("--second"), overlaying: "y", side: "right", showgrid: false, tickmode: "auto" },
      },
    },
    model: { data: parameters, layout: { ...model, margin: { l: 64 } } },
  };
}

function drawPairs(root) {
  const section = root.querySelector("#pair-charts");
  if (!section) return;
  const { series, pairs } = JSON.parse(section.querySelector("script").textContent);
  const [pairList, periodList] = section.querySelectorAll("select");
  pairList.replaceChildren(...pairs.map((pair) => pair.name).sort().map((name) => new Option(name, name)));

  function show() {
    const pair = pairs.find(({ name }) => name === chosen.pair) ?? pairs[0];
    const stretches = stretchesOf(pair, series);
    const counts = stretches.map((s) => pair.trades.filter(({ entered: day }) => day >= s[0].date && day <= s.at(-1).date).length);
    // On the dashboard, the stretch of the day that is explained; in a report, the busiest.
    const day = root.querySelector("input[name=date]")?.value;
    const usual = day ? stretches.findLastIndex((s) => s[0].date <= day) : counts.lastIndexOf(Math.max(...counts));
    periodList.replaceChildren(...stretches.map((s, n) =>
      new Option(`${s[0].date} to ${s.at(-1).date}, ${counts[n]} trade${counts[n] === 1 ? "" : "s"}`)));
    pairList.value = pair.name;
    periodList.selectedIndex = chosen.period ?? Math.max(usual, 0);
    section.querySelector("#only-z").hidden = !hasOnlyZ(stretches[periodList.selectedIndex]);
    const figures = pairFigures(pair, stretches[periodList.selectedIndex]);
    for (const chart of section.querySelectorAll(".chart")) draw(chart, figures[chart.dataset.chart]);
  }
  function choose(pair, period) {
    Object.assign(chosen, { pair, period });
    show();
  }
  pairList.onchange = () => choose(pairList.value);
  periodList.onchange = () => choose(pairList.value, periodList.selectedIndex);
  for (const link of root.querySelectorAll("a[data-pair]")) link.onclick = () => choose(link.dataset.pair);
  show();
}

drawPairs(document);
