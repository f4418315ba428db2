"""The data host: the prices as Alpaca would show them at the clock's time.

They are prices as they traded. Adjusted bars are worked out from the actions up to today,
so each ex-date rewrites them. Numbers keep their full precision unless `decimals` is set.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from datetime import date, timedelta

import numpy as np

from bot.core.session import exchange_date, moment
from tests.support.fake_alpaca.faults import BAD_QUOTES
from tests.support.fake_alpaca.trading import BENCHMARK
from tests.support.fake_alpaca.wire import Error, Reply, page_size, read_time, stamp, uuid_of

RECENT = timedelta(minutes=15)
PAY_DATE_AFTER = timedelta(days=25)
SYMBOL = re.compile(r"[A-Z]+(\.[A-Z]+)?")
KINDS = {"split": "split", "dividend": "dividend", "spin-off": "spin_off"}


class Data:
    def __init__(self, market, faults):
        self.market, self.faults = market, faults
        self.prices, self.clock = market.prices, market.clock
        self.plan = "free"  # or "paid", or "iex_only"
        self.decimals = None
        self.never_adjusted = set()  # symbols whose factors Alpaca has missed
        self.other_records = defaultdict(list)  # kind -> rows, served as they are
        self.false_factors = defaultdict(list)  # symbol -> actions that only adjusted bars have
        self.misprints = defaultdict(dict)  # symbol -> day -> its close's factor; NaN is no bar
        self._claims = []  # (the day from which it is listed, kind, row)
        self._midnights = [moment(day) for day in self.prices.days]
        self._stamps = [f"{at:%Y-%m-%dT%H:%M:%SZ}" for at in self._midnights]
        self._benchmark = 100 * np.cumprod(1 + np.nan_to_num(self.prices.benchmark_returns))

    def claim(self, action, rewrites_bars=False, listed_from=date.min, **changes):
        """List a record that raw prices and the account know nothing of."""
        kind, row = _record(action)
        self._claims.append((str(listed_from), kind, row | changes))
        if rewrites_bars:
            self.false_factors[action.symbol].append(action)

    def bars(self, request):
        query, now = request.query, self.clock.now()
        symbols = sorted(_symbols(request))
        if query["timeframe"] != "1Day":
            raise Error(400, "this server has only daily bars")
        end = read_time(query["end"]) if "end" in query else now - RECENT
        if len(query.get("end", "")) == len("2000-01-01"):
            end += timedelta(days=1)
        if query.get("feed", "sip") == "sip":
            self._check_sip(is_recent=end > now - RECENT)
        start = read_time(query["start"]) if "start" in query else moment(exchange_date(now))
        if end < start:
            raise Error(400, "end should not be before start")
        adjustment = query.get("adjustment", "raw").replace("all", ",".join(KINDS))
        kinds = {KINDS[name] for name in adjustment.split(",") if name != "raw"}
        first = bisect_left(self._midnights, start)
        stop = min(bisect_right(self._midnights, end), self.market.locate(now)[0] + 1)

        room, parts, token = page_size(query, "limit", 1000, 10_000), [], "null"
        resume, _, skipped = query.get("page_token", "|0").partition("|")
        for symbol in symbols[bisect_left(symbols, resume) :]:
            skip = _offset(skipped) if symbol == resume else 0
            bars = self._bars(symbol, slice(first, stop), kinds)[skip:]
            if bars[:room]:
                parts.append(f'"{symbol}":[{",".join(bars[:room])}]')
            if len(bars) > room:
                token = f'"{symbol}|{skip + room}"'
                break
            room -= len(bars)
        return Reply(200, f'{{"bars":{{{",".join(parts)}}},"next_page_token":{token}}}')

    def snapshots(self, request):
        if request.query.get("feed") == "sip":
            self._check_sip(is_recent=True)
        quotes = self.market.quotes(_symbols(request))
        return {symbol: self._snapshot(quote) for symbol, quote in quotes.items()}

    def corporate_actions(self, request):
        query, today = request.query, str(exchange_date(self.clock.now()))
        symbols = _symbols(request)
        records = [_record(action) for action in self.market.actions(symbols, date.min, date.max)]
        others = [(kind, row) for kind, rows in self.other_records.items() for row in rows]
        others += [(kind, row) for since, kind, row in self._claims if since <= today]
        records += [
            (kind, row)
            for kind, row in others
            if any(value in symbols for name, value in row.items() if name.endswith("symbol"))
        ]
        window = (query.get("start", today), query.get("end", today))
        records = [r for r in records if window[0] <= r[1]["process_date"] <= window[1]]
        first = _offset(query.get("page_token", "0"))
        stop = first + page_size(query, "limit", 100, 1000)
        listed = defaultdict(list)
        for kind, row in records[first:stop]:
            listed[kind].append(row)
        token = str(stop) if stop < len(records) else None
        return {"corporate_actions": listed, "next_page_token": token}

    def _check_sip(self, is_recent):
        if self.plan == "iex_only" or (self.plan == "free" and is_recent):
            raise Error(403, "subscription does not permit querying recent SIP data", 42210000)

    def _bars(self, symbol, rows, kinds):
        simulated, column = self.prices, self.prices.columns.get(symbol)
        if column is not None:
            table = [
                part[rows, column]
                for part in (simulated.traded, simulated.close, simulated.history.volume)
            ]
        elif symbol == BENCHMARK:
            table = [self._benchmark[rows]] * 3
        else:
            return []
        opens, closes, volumes = table = np.array(table)
        row, is_open = self.market.locate(self.clock.now())
        if is_open and rows.start <= row < rows.stop:
            closes[-1], volumes[-1] = opens[-1], volumes[-1] // 10  # today's bar, so far
        np.copyto(opens, closes, where=np.isnan(opens))
        volumes[np.isnan(volumes)] = 1
        self._adjust(symbol, table, rows.start, kinds)
        for day, factor in self.misprints.get(symbol, {}).items():
            if rows.start <= (at := simulated.row(day)) < rows.stop:
                closes[at - rows.start] *= factor
        if self.decimals is not None:
            table[:2] = table[:2].round(self.decimals)
        counts = np.ceil(volumes).astype(np.int64).tolist()
        bars = zip(
            self._stamps[rows], map(repr, opens.tolist()), map(repr, closes.tolist()), counts,
            (opens > closes).tolist(), strict=True,
        )  # fmt: skip
        return [
            f'{{"t":"{t}","o":{o},"h":{o if fell else c},"l":{c if fell else o},"c":{c},'
            f'"v":{v},"n":1,"vw":{c}}}'
            for t, o, c, v, fell in bars
            if c != "nan"
        ]

    def _adjust(self, symbol, table, first_row, kinds):
        simulated, today = self.prices, exchange_date(self.clock.now())
        true = () if symbol in self.never_adjusted else simulated.actions.get(symbol, ())
        for action in (*true, *self.false_factors.get(symbol, ())):
            row = simulated.row(action.day)
            if action.kind not in kinds or action.day > today or row <= first_row:
                continue
            before = table[:, : row - first_row]
            if action.kind == "split":
                before[:2] /= action.ratio
                before[2] *= action.ratio
            else:
                before[:2] *= (
                    1 - action.cash / simulated.last_close[row - 1, simulated.columns[symbol]]
                )

    def _snapshot(self, quote):
        bid, ask, quoted = quote.bid, quote.ask, quote.quoted
        match self.faults.draw(self.faults.bad_quote, BAD_QUOTES):
            case "zero":
                bid = ask = 0
            case "one_sided":
                ask = 0
            case "stale":
                bid, ask, quoted = bid * 0.97, ask * 0.97, quoted - timedelta(hours=17)
            case "wide":
                bid, ask = bid * 0.93, ask * 1.01
        sides = {"bp": bid, "bs": 1, "bx": "V", "ap": ask, "as": 1, "ax": "V"}
        trade = {"p": quote.last, "s": 100, "x": "V", "i": 1}
        return {
            "latestQuote": {"t": stamp(quoted), **sides, "c": ["R"], "z": "A"},
            "latestTrade": {"t": stamp(quote.traded), **trade, "c": [" "], "z": "A"},
        }


def _symbols(request):
    symbols = request.query["symbols"].split(",")
    for symbol in symbols:
        if not SYMBOL.fullmatch(symbol):
            raise Error(400, f"invalid symbol: {symbol}")
    return symbols


def _offset(token):
    if not token.isdecimal():
        raise Error(400, "invalid page token")
    return int(token)


def _record(action):
    symbol, day, cusip = action.symbol, str(action.day), "000000000"
    row = {"id": uuid_of(action), "process_date": day}
    plain = row | {"symbol": symbol, "cusip": cusip}
    cusips = {"old_cusip": cusip, "new_cusip": cusip}
    match action.kind:
        case "dividend":
            terms = {"rate": action.cash, "special": False, "foreign": False, "ex_date": day}
            return "cash_dividends", plain | terms | {
                "process_date": str(action.day + PAY_DATE_AFTER)
            }
        case "split" if action.ratio > 1:
            terms = {"new_rate": action.ratio, "old_rate": 1, "ex_date": day}
            return "forward_splits", plain | terms
        case "split":
            terms = {"symbol": symbol, "new_rate": 1, "old_rate": 1 / action.ratio, "ex_date": day}
            return "reverse_splits", row | cusips | terms
        case "spin_off":
            source = {"source_symbol": symbol, "source_cusip": cusip, "source_rate": 1}
            new = {"new_symbol": action.new_symbol, "new_cusip": cusip, "new_rate": action.ratio}
            return "spin_offs", row | source | new | {"ex_date": day}
        case "rename":
            terms = {"old_symbol": symbol, "new_symbol": action.new_symbol}
            return "name_changes", row | cusips | terms
        case "merger" if action.cash:
            terms = {"acquiree_symbol": symbol, "acquiree_cusip": cusip, "rate": action.cash}
            return "cash_mergers", row | terms | {"effective_date": day}
    return "worthless_removals", plain
