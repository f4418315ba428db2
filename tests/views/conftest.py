from tests.analytics.conftest import folder, prices, wide_folder

__all__ = ["folder", "prices", "wide_folder"]
