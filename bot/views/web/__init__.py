"""Results as HTML: the reports and the pages of the dashboard."""
