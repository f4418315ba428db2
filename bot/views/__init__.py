"""Rendering only. The tables and wording here are shared by `terminal` and `web`."""
