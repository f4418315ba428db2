"""Moving the account to the book's targets, and keeping the book true to the account.

trader      goes round until every trade is settled, using
  queue       which trades go next, within a bound on unhedged dollars
  orders      one order's life: saved, sent, resolved
  ledger      fills into lots
  progress    a trade's next stage
reconcile   the book against the broker
corporate   splits, dividends, mergers and renames
repairs     what the operator can do about a difference
notifier    events, and troubles that last
"""
