"""The HTML report. Its templates, view data and script also serve pages that fetch their cases from a URL."""
