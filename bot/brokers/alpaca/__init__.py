"""An Alpaca paper account and its market data, through alpaca-py. Start at `context`."""
