"""Every reason that the engine records: its key, and its meaning in words."""

from enum import StrEnum
from typing import Self


class Reason(StrEnum):
    """Stored by position: add new ones at the end."""

    words: str

    def __new__(cls, key: str, words: str = "") -> Self:
        reason = str.__new__(cls, key)
        reason._value_, reason.words = key, words
        return reason

    # Why a symbol is outside the universe
    NOT_LISTED = "not_listed", "not among that day's eligible symbols"
    FEW_BARS = "few_bars", "too few days with a real bar (universe.min_coverage)"
    NO_LAST_BAR = "no_last_bar", "no real bar on the last day of the formation window"
    THINLY_TRADED = "thinly_traded", "not among the most traded (universe.size)"
    # What a reset made of a pair
    NOT_TESTED = "not_tested", "not in the same cluster, or not listed or selected, so never tested"
    CHOSEN = "chosen", "chosen"
    NOT_COINTEGRATED = "not_cointegrated", "failed the Engle-Granger test (selection.max_pvalue)"
    FALSE_DISCOVERY = (
        "false_discovery",
        "did not survive false-discovery control (selection.false_discovery)",
    )
    NEGATIVE_HEDGE = "negative_hedge", "the hedge ratio is not positive"
    NOT_REVERTING = "not_reverting", "the fitted B is not between 0 and 1"
    STATE_NOISIER = "state_noisier", "the fitted C is not below D (selection.quiet_state)"
    HURST = "hurst", "the Hurst exponent is too high (selection.max_hurst)"
    HALF_LIFE = (
        "half_life",
        "the half-life is out of range (selection.min_half_life, max_half_life)",
    )
    CROSSINGS = "crossings", "the spread crossed its mean too seldom (selection.min_crossings)"
    PASSAGE_TIME = (
        "passage_time",
        "the expected way back takes too long (selection.max_passage_days)",
    )
    FLAT_SPREAD = "flat_spread", "the spread never moved"
    SYMBOL_FULL = "symbol_full", "better pairs took one of its symbols (selection.max_per_symbol)"
    OUTRANKED = "outranked", "better pairs took every place (selection.max_pairs)"
    # No entry
    INSIDE_BAND = "inside_band", "abs(z) is not beyond the entry threshold (signal.entry)"
    BEYOND_STOP = "beyond_stop", "abs(z) is already beyond the stop (stops.retest_z)"
    GAIN_TOO_SMALL = "gain_too_small", "the way back is not worth the costs (signal.min_gain)"
    NEWS = "news", "the spread moved out on heavy volume, which suggests news (signal.news_volume)"
    RESTING = (
        "resting",
        "the pair rests until the next reset, after a stop, a time-out or a flatten",
    )
    STILL_CLOSING = "still_closing", "the pair's last trade has not finished closing"
    STALE_PRICE = "stale_price", "a leg has no real bar for the last session"
    SUSPECT_PRICE = "suspect_price", "a leg's price jumped too far to be believed at first sight"
    CORPORATE_ACTION = (
        "corporate_action",
        "a split, spin-off or merger is near or has just happened",
    )
    PAUSED = "paused", "the operator paused entries (pairsbot resume)"
    HALTED = "halted", "entries are halted by the drawdown limit (risk.max_drawdown)"
    INTRUDER = (
        "intruder",
        "sending is halted: the broker has pairsbot orders that this database lacks",
    )
    RIVAL = "rival", "another pairsbot has traded this account: stop it, then `pairsbot resume`"
    TOO_LATE = "too_late", "the entry window had passed (execution.entry_minutes)"
    SETTINGS_CHANGED = (
        "settings_changed",
        "the selection settings changed after the morning's decisions",
    )
    MISSED_DAY = "missed_day", "the bot was not running while the market was open"
    ACCOUNT_BLOCKED = "account_blocked", "the account may not trade, or may not sell short"
    NOT_TRADABLE = "not_tradable", "a leg cannot be traded"
    NOT_SHORTABLE = "not_shortable", "the rich leg cannot be sold short"
    SYMBOL_BLOCKED = (
        "symbol_blocked",
        "a leg has a holding or an order that is not the bot's, or a mismatch",
    )
    NO_QUOTE = "no_quote", "a leg has no fresh price to size on"
    UNAVAILABLE = (
        "unavailable",
        "the broker or the data did not answer on something that an entry needs",
    )
    UNMATCHED = (
        "unmatched",
        "no whole share counts near the wanted size match the legs (sizing.leg)",
    )
    NO_SLOT = "no_slot", "as many trades are open as there may be pairs (selection.max_pairs)"
    GROSS_LIMIT = "gross_limit", "gross exposure would pass its limit (risk.max_gross)"
    SYMBOL_LIMIT = "symbol_limit", "one symbol's exposure would pass its limit (risk.max_symbol)"
    BUYING_POWER = "buying_power", "the account lacks the buying power"
    # Entry and holding
    SIGNAL = "signal", "abs(z) is beyond the entry threshold"
    NOT_CONVERGED = "not_converged", "the spread has not come back, and no stop is hit"
    STILL_COINTEGRATED = (
        "still_cointegrated",
        "abs(z) is beyond the stop, but the pair passed its retest",
    )
    RULE_FAILED = (
        "rule_failed",
        "the rule gave no answer; the time limit and the loss stop still apply",
    )
    # Exit
    CONVERGED = "converged", "the spread came back to the exit level"
    TIME_LIMIT = "time_limit", "the trade ran out of days"
    RETEST_STOP = "retest_stop", "abs(z) passed the stop and the pair failed its retest"
    LOSS_STOP = "loss_stop", "the loss reached its limit (stops.max_loss)"
    RESET = "reset", "a reset closed it (selection.close_at_reset)"
    NO_PRICES = "no_prices", "a leg has had no real bar for several sessions"
    DELISTED = "delisted", "a leg was merged or delisted"
    FLATTENED = "flattened", "the operator flattened it"
    ACCEPTED = "accepted", "the operator accepted the broker's position in a leg"
    ADOPTED = "adopted", "its orders were taken in from the broker"
    UNFILLED = "unfilled", "a leg could not be filled, so the other was unwound"
    BARE_LOT = (
        "bare_lot",
        "another trade's exit would have left its lot bare, and the broker refused that",
    )
    NOT_CHOSEN = "not_chosen", "the coming reset passes it over, and records why on its morning"
    # The joint portfolio's
    NEVER_MOVED = "never_moved", "its price never moved in the formation window"
    NOT_WORTH = "not_worth", "its expected gain, less its risk, is under the hurdle (signal.entry)"
    OVERLAP = "overlap", "it would be worth opening alone, but the book already holds that bet"
    TOO_LUMPY = "too_lumpy", "in whole shares it is too large to be worth its risk"
    NET_LIMIT = "net_limit", "net dollars would pass their limit (risk.max_net)"
    WORTH_OPENING = "worth_opening", "its expected gain, less the risk it adds, beats the hurdle"
    WORTH_KEEPING = "worth_keeping", "closing it would not be worth the cost, and no stop is hit"
    NOT_WORTH_KEEPING = "not_worth_keeping", "the book is better without it, even after the cost"
    LEFT_UNIVERSE = "left_universe", "a leg is no longer in the universe, so it has no forecast"
    # The operator's
    PAIR_PAUSED = "pair_paused", "the operator paused this pair or one of its stocks"
    EXCLUDED = "excluded", "never to be traded (universe.exclude)"
    # Of plug-ins
    LOPSIDED = "lopsided", "by its hedge ratio, one leg would be over five times the other"
    RULE_DECLINED = "rule_declined", "the rule allows no entry today"
    RULE_STOP = "rule_stop", "the rule's own stop closed it"
    SIZER_DECLINED = "sizer_declined", "the sizer gave it no size"
    SIZER_FAILED = "sizer_failed", "the sizer gave no usable answer, so nothing opens"
    SIZER_CLOSED = "sizer_closed", "the sizer closed it"


STOPS = frozenset({Reason.RETEST_STOP, Reason.LOSS_STOP, Reason.RULE_STOP})
# After these exits a pair rests until the next reset.
RESTING_EXITS = STOPS | {Reason.TIME_LIMIT, Reason.SIZER_CLOSED}
