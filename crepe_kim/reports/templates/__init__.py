"""The report's Jinja2 templates."""
