"""The tables that reports are made of. They live below ``qubo``, whose results use them too."""

from qdsl.tables import clipped, html_paragraph, html_table, table

__all__ = ["clipped", "html_paragraph", "html_table", "table"]
