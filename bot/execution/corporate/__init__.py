"""Corporate actions: `follow` finds them, `checks` weighs them, and `bookings` books them.

A paper account pays no dividends and may ignore a split. The book counts both regardless.
"""
