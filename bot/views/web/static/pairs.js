// Unpacks what bot/views/web/pair_charts.py packed, and draws one pair at a time.
"use strict";

const MISSING = 0xffff;
const DOLLAR = 1e6;
const LONGEST_CLOSURE = 10; // days; after a longer gap the pair was not being watched

const isoDate = (day) => new Date(day * 864e5).toISOString().slice(0, 10);

// The pair's readings, cut into the stretches in which it was watched or held.
function stretchesOf(pair) {
  const { series } = pair;
  const scales = new Float32Array(bytes(pair.scales).buffer);
  const steps = new Uint16Array(bytes(pair.steps).buffer);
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

// The joint portfolio has no band and no model of one pair: it weighs what the pair adds to the book.
const isJoint = (readings) => readings.some((r) => (r.worth ?? null) !== null) || !("z" in readings[0]);
const asRatio = (readings) => readings.map((r) => ({ ...r, spread: r.close_y / r.close_x }));

// On a long watch list, a morning without a signal or a trade has only z and the closes.
const hasOnlyZ = (readings) => !isJoint(readings) && readings.some((r) => r.spread === null && r.z !== null);

// The same readings in deviations. Such a morning is given the nearest threshold before it.
function inDeviations(readings) {
  let threshold = readings.find((r) => r.threshold !== null)?.threshold ?? null;
  return readings.map((r) => {
    threshold = r.threshold ?? threshold;
    return { ...r, spread: r.z, centre: 0, width: 1, threshold };
  });
}

// A morning reads the close before it, which may be days before.
const isWithin = (stretch, morning) => morning > stretch[0].date && Date.parse(morning) / 864e5 <= stretch.at(-1).day + LONGEST_CLOSURE;

function pairFigures(pair, stretch, chosenTrade) {
  const onlyZ = hasOnlyZ(stretch);
  const readings = isJoint(stretch) ? asRatio(stretch) : onlyZ ? inDeviations(stretch) : stretch;
  const x = readings.map((reading) => reading.date);
  const line = (name, value, color, width, more) =>
    ({ name, x, y: readings.map(value), mode: "lines", line: { color, width }, ...more });
  const edge = (sign) => (r) => ([r.centre, r.width, r.threshold].includes(null) ? null : r.centre + sign * r.width * r.threshold);
  const overTime = { xaxis: { type: "date", hoverformat: "%Y-%m-%d" }, hovermode: "x unified" };
  if (chosenTrade) {
    const closeBefore = (day) => x.findLast((date) => !day || date < day);
    const span = { x0: closeBefore(chosenTrade.entered), x1: closeBefore(chosenTrade.exited), yref: "paper", y0: 0, y1: 1 };
    overTime.shapes = [{ type: "rect", layer: "below", line: { width: 0 }, fillcolor: "--second-wash", ...span }];
  }

  const marks = (name, symbol, color, trades, day, text) => {
    const marked = trades.filter((trade) => isWithin(readings, day(trade)));
    const read = marked.map((trade) => readings.findLast((reading) => reading.date < day(trade)));
    const marker = { symbol, color, size: 12, line: { color: "--card", width: 1 } };
    return {
      name, marker, mode: "markers", x: read.map((r) => r.date), y: read.map((r) => r.spread),
      text: marked.map(text), hovertemplate: "%{text}<extra></extra>",
    };
  };
  const trades = pair.trades.map((t) => ({ ...t, reason: t.exit_reason?.replaceAll("_", " "), pnl: t.pnl / DOLLAR }));
  const entries = (side, symbol, [long, short]) =>
    marks(`Long ${long}`, symbol, "--ink", trades.filter((t) => t.side === side), (t) => t.entered, (t) => `entered on ${t.entered}: long ${long}, short ${short}`);
  const exits = (name, color, keep) =>
    marks(name, "circle", color, trades.filter((t) => t.exited && keep(t.pnl)), (t) => t.exited, (t) => `left on ${t.exited}: ${t.reason}, ${signedUsd(t.pnl)}`);
  const moves = [
    entries(1, "triangle-up", pair.legs),
    entries(-1, "triangle-down", pair.legs.toReversed()),
    exits("Exit, won", "--gain", (pnl) => pnl > 0),
    exits("Exit, lost", "--loss", (pnl) => pnl <= 0),
  ];
  const withMoves = (...lines) => ({ data: [...lines, ...moves], layout: { ...overTime, yaxis: { hoverformat: ".4f", zeroline: false } } });
  const price = (color) => ({ tickfont: { color }, hoverformat: ",.2f" });
  const prices = {
    data: [
      line(pair.legs[0], (r) => r.close_y, "--accent", 1.6),
      line(pair.legs[1], (r) => r.close_x, "--second", 1.6, { yaxis: "y2" }),
    ],
    layout: {
      ...overTime,
      yaxis: price("--accent"),
      yaxis2: { ...price("--second"), overlaying: "y", side: "right", showgrid: false, tickmode: "auto" },
    },
  };
  if (isJoint(stretch)) {
    const hurdle = line("Hurdle", (r) => r.hurdle, "--muted", 1, { line: { color: "--muted", width: 1.2, dash: "dot", shape: "hvh" } });
    return {
      prices,
      ratio: withMoves(line(pair.name, (r) => r.spread, "--accent", 1.8)),
      worth: { data: [line("Gain less risk", (r) => r.worth, "--accent", 1.6), hurdle], layout: { ...overTime, yaxis: { hoverformat: ".2f" } } },
    };
  }

  const quiet = { showlegend: false, hoverinfo: "skip" };
  const spread = withMoves(
    line("", edge(-1), "--rule", 0, quiet),
    line("", edge(1), "--rule", 0, { ...quiet, fill: "tonexty", fillcolor: "--accent-wash" }),
    line("", (r) => r.centre, "--muted", 1, { ...quiet, line: { color: "--muted", width: 1, dash: "dot" } }),
    ...(onlyZ ? [line("z", (r) => r.z, "--accent", 1.8)] : [
      line("Spread", (r) => r.spread, "--muted", 1.2),
      line("Filtered state", (r) => r.state, "--accent", 1.8, {
        customdata: readings.map((r) => r.z), hovertemplate: "%{y}, z = %{customdata:.2f}",
      }),
    ]),
  );
  const model = { ...overTime, showlegend: false, hoversubplots: "axis", grid: { rows: 4, columns: 1, ygap: 0.2 } };
  const parameters = [..."ABCD"].map((name, row) => {
    const number = row ? row + 1 : "";
    model[`yaxis${number}`] = { title: { text: name }, nticks: 4, hoverformat: ".4f", automargin: false };
    return line(name, (r) => r[name], "--accent", 1.2, { yaxis: `y${number}` });
  });
  return { spread, prices, model: { data: parameters, layout: { ...model, margin: { l: 64 } } } };
}

// On the dashboard a page is about one pair or trade. In a report, the address says which.
widgets.pairs = (element, { pairs, accounts, day, trade }) => {
  const chosen = address();
  const id = trade ?? Number(chosen.get("trade"));
  const name = showTrade(element.querySelector(".trade"), accounts, id) ?? chosen.get("pair") ?? pairs[0]?.name;
  element.closest(".asked-for")?.classList.toggle("unprinted", !chosen.has("pair") && !chosen.has("trade"));
  const pair = pairs.find((one) => one.name === name);
  const [pairList, periodList] = element.querySelectorAll("select");
  const fill = (list, names) => morph(list, make("select", { name: list.name }, ...names.map((text) => new Option(text))));
  if (!pairList.length) fill(pairList, pairs.map((one) => one.name).sort());
  pairList.value = name;
  pairList.onchange = () => (location.hash = linkTo("pair", pairList.value));
  periodList.onchange = () => (setAddress({ period: periodList.value.slice(0, 10) }), show(element));
  const note = element.querySelector(".uncharted");
  note.hidden = Boolean(pair);
  element.querySelector(".grid").hidden = periodList.parentElement.hidden = !pair;
  element.querySelector("#only-z").hidden = true;
  if (!pair) {
    const remedy = IS_SERVED ? "" : ` \`pairsbot report --pair ${name}\` charts it.`;
    return note.replaceChildren(...prose(`There is no chart of ${name} here.${remedy}`));
  }

  const stretches = stretchesOf(pair);
  const counts = stretches.map((stretch) => pair.trades.filter((one) => isWithin(stretch, one.entered)).length);
  const mark = pair.trades.find((one) => one.id === id);
  const morning = mark?.entered ?? day;
  let shown = stretches.findIndex((stretch) => stretch[0].date === chosen.get("period"));
  if (shown < 0) shown = morning ? stretches.findLastIndex((s) => s[0].date < morning) : counts.lastIndexOf(Math.max(...counts));
  const stretch = stretches[Math.max(shown, 0)];
  fill(periodList, stretches.map((s, n) => `${s[0].date} to ${s.at(-1).date}, ${counted(counts[n], "trade")}`));
  periodList.selectedIndex = Math.max(shown, 0);
  element.querySelector("#only-z").hidden = !hasOnlyZ(stretch);
  const figures = pairFigures(pair, stretch, mark && isWithin(stretch, mark.entered) ? mark : undefined);
  for (const chart of element.querySelectorAll(".chart")) {
    const figure = figures[chart.dataset.chart];
    chart.closest(".card").hidden = !figure;
    if (figure) draw(chart, figure, name + stretch[0].date);
  }
};

function goToPair() {
  const element = document.querySelector("[data-widget=pairs]");
  if (!element || IS_SERVED || !(address().has("pair") || address().has("trade"))) return;
  show(element);
  element.scrollIntoView();
}

ready.then(() => {
  goToPair();
  addEventListener("hashchange", goToPair);
  // A link to what is shown already changes no address.
  addEventListener("click", ({ target }) => target.hash && target.hash === location.hash && goToPair());
});
