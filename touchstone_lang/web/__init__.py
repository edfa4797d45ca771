"""The local web app: the report's pages, live, and the review room."""
