// Tells one trade from the columns of bot/store/accounts.py. A report holds numbers, since
// sentences for every trade would be most of its size and its time. A test keeps the evidence in
// the words of `pairsbot explain`.
"use strict";

const fixed = (value, decimals, more) => value.toLocaleString("en-US", {
  minimumFractionDigits: decimals, maximumFractionDigits: decimals, roundingMode: "halfEven", signDisplay: "negative", ...more,
});
const usd = (value, decimals = 2, more = {}) => fixed(value, decimals, { style: "currency", currency: "USD", ...more });
const signedUsd = (value) => usd(value, 2, { signDisplay: "exceptZero" });
const listed = (parts, separator = "; ") => parts.filter(Boolean).join(separator);

const rowAt = (columns, row) => Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, values[row]]));
const rowOf = (columns, id) => (columns.id.includes(id) ? rowAt(columns, columns.id.lastIndexOf(id)) : null);

function ofWorth({ gain, risk, worth, hurdle }, isExit) {
  if ([gain, risk, hurdle].includes(null)) return "";
  const price = risk < 0 ? `plus ${fixed(-risk, 2)} for the risk it offsets` : `less ${fixed(risk, 2)} for the risk it adds`;
  const bar = isExit ? `for staying is ${fixed(-hurdle, 2)}` : `is ${fixed(hurdle, 2)}`;
  return `expected gain ${fixed(gain, 2)} bp a day, ${price}, makes ${fixed(worth, 2)}; the hurdle ${bar}`;
}

function ofZ({ z, gain }, limits) {
  if (z !== null) return `z = ${z < 0 ? "" : "+"}${fixed(z, 2)}`;
  return gain === null && !limits.is_joint && "the rule gave no z";
}

function ofEntry({ threshold, B, gain, way_back, round_trip }, long, short) {
  const brief = (value) => (value === null ? "n/a" : Number(value.toPrecision(3)));
  return [
    threshold !== null && `entry beyond ${fixed(threshold, 2)}`,
    `long ${long.symbol}, short ${short.symbol}`,
    B !== null && gain === null && `B = ${fixed(B, 3)}`,
    way_back !== null && `way back ${brief(way_back)}, round trip ${brief(round_trip)}`,
  ];
}

function ofExit({ pvalue, to_exit, age }, trade, limits) {
  return [
    pvalue !== null && `retest p = ${fixed(pvalue, 4)} (abs(z) beyond ${limits.retest_z}; passes below ${limits.max_pvalue})`,
    to_exit !== null && `${fixed(Math.abs(to_exit), 2)} deviations ${to_exit > 0 ? "from" : "past"} the exit`,
    `day ${age}${trade.max_days ? ` of ${trade.max_days}` : ""}`,
  ];
}

function ofLot(lot, ...moves) {
  const done = moves.map((move) => lot[move] && `${move} ${fixed(lot[move], 0)} at ${usd(lot[`${move}_at`])}`);
  return `${lot.symbol}: ${listed(done, ", ") || "nothing filled"}`;
}

function factsOf({ trades, lots, entries, exits, parameters, words }, row) {
  const trade = rowAt(trades, row);
  const limits = parameters[trade.parameters];
  const [long, short] = (trade.side > 0 ? [0, 1] : [1, 0]).map((leg) => rowAt(lots, 2 * row + leg));
  const because = (decision, isExit) => {
    const own = isExit ? ofExit(decision, trade, limits) : ofEntry(decision, long, short);
    const evidence = listed([ofWorth(decision, isExit), ...(decision.is_read ? [ofZ(decision, limits), ...own] : [])]);
    return words[decision.reason] + (evidence && ` (${evidence})`);
  };
  const [entry, exit] = [rowOf(entries, trade.id), rowOf(exits, trade.id)];
  const ending = exit?.reason === trade.exit_reason ? because(exit, true) : words[trade.exit_reason];
  const stops = listed([
    limits.max_loss && trade.leg && `a loss of ${usd(limits.max_loss * trade.leg, 0)}`,
    trade.max_days && counted(trade.max_days, "session"),
    limits.retest_z && !limits.is_joint && `a failed retest beyond abs(z) = ${limits.retest_z}`,
  ]);
  return {
    Opened: listed([trade.entered, entry && because(entry, false)], ": "),
    Closed: trade.exit_reason ? `${trade.exited ?? "Under way"}: ${ending}` : "It is still open",
    Long: ofLot(long, "bought", "sold"),
    Short: ofLot(short, "sold", "bought"),
    "Exit level": limits.exit_level,
    Stops: stops || "It has no stop of its own",
    "P&L": `${signedUsd(trade.pnl)}${trade.exited ? "" : " so far"}, after ${usd(trade.paid)} of fills and borrow`,
  };
}

// It gives the name of the trade's pair.
function showTrade(card, accounts, id) {
  const row = accounts?.trades.id.indexOf(id) ?? -1;
  card.hidden = row < 0;
  if (row < 0) return undefined;
  const facts = Object.entries(factsOf(accounts, row)).map(([name, text]) => make("div", {}, make("dt", {}, name), make("dd", {}, ...prose(text))));
  const pair = accounts.trades.pair[row];
  morph(card, make("section", { className: card.className }, make("h3", {}, `${pair}, trade ${id}`), make("dl", { className: "facts account" }, ...facts)));
  return pair;
}
