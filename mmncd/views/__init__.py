"""The files beside a project's store, which only show it, and the page that the report and `review` share."""
