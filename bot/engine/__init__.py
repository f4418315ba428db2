"""The day's jobs, and what is due. `engine` runs whatever `agenda` names.

    prepare      before the open: a reset if one is due, and the signals
    execute      after the open: the signals through the portfolio, into share targets
    tend         while anything is unsettled: `execution.trader` moves the account to them
    close        after the close: marks, borrow, and the day's record
    bookkeeping  what no exit waits for; prepare and close do it, and it is caught up if it fails

`startup` and `commands` (the operator's) stand outside the day.
"""
