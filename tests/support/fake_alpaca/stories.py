"""Short trading stories through the real client: two stocks whose spread the test has chosen."""

from contextlib import contextmanager
from datetime import time, timedelta

from bot.core.config import as_settings
from bot.core.order import Intent, Ticket
from bot.core.session import moment
from bot.engine.engine import Engine
from bot.engine.startup import start
from bot.store.store import memory_store
from tests.support.contexts import SCRIPTED, WARM_UP, events, flat, prices_of, stretched
from tests.support.raw_market import raw_alpaca


class Story:
    def __init__(self, fake, context):
        self.fake, self.context, self.store = fake, context, context.store
        self.days = fake.broker.market.prices.days[context.strategy.warm_up :]

    def run_to(self, number, hour=time(23)):
        """Run everything up to that New York time on a trading day; 0 is the first."""
        end = moment(self.days[number], hour)
        Engine(self.context).run_until(end + timedelta(microseconds=1))
        self.context.clock.skip_to(end)
        return self

    @property
    def trade(self):
        (trade,) = self.store.book.trades()
        return trade

    def events(self, kind):
        return events(self.context, kind)

    def sent(self):
        return [request.body for request in self.fake.requests("POST /v2/orders")]


def pair_prices(z_scores):
    """The z-score at day n's close is acted on on day n + 1. Above zero, AAA is sold short."""
    return prices_of({"AAA": stretched(z_scores), "BBB": flat(len(z_scores))})


def day_of(prices, number):
    return prices.close.index[WARM_UP + number].date()


@contextmanager
def story(folder, prices, actions=(), settings=None, **options):
    """A started context, at midnight before its first trading day. `options` are `raw_alpaca`'s."""
    settings = as_settings({**SCRIPTED, "selection.pairs": ["AAA/BBB"], **(settings or {})})
    now = moment(prices.close.index[settings.selection.formation_days].date())
    with raw_alpaca(prices, actions, now, settings, **options) as fake:
        context = fake.context(settings, memory_store(), folder)
        start(context, "paper", {})
        yield Story(fake, context)


def ticket(fake, order_id="pairsbot-1", symbol="ZZAA", shares=10, fills=True):
    """An opening order that fills at once, or one that rests."""
    fake.broker.positions()
    limit = fake.broker.mark(symbol) * (1.02 if fills == (shares > 0) else 0.98)
    return Ticket(order_id, symbol, shares, round(limit, 2), Intent.of(shares, 0))
