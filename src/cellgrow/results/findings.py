"""What the verbs return: a DataFrame that shows its sentences and further tables along with its rows."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

import pandas as pd

type Records = list[dict[str, Any]]


class Findings(pd.DataFrame):
    """A table of results, with the verdicts and warnings that must be read with it.

    Attributes
    ----------
    notes : list of str
        Sentences, warnings first. A notebook shows them above the rows.
    tables : dict of DataFrame
        Further tables, by title.

    Both are also in `attrs`, the tables as lists of rows. Selecting or computing gives a plain DataFrame.
    """

    @classmethod
    def of(
        cls, rows: Any, notes: Iterable[str] = (), tables: Mapping[str, Records] | None = None, **more: Any
    ) -> "Findings":
        """From anything that makes a DataFrame. `more` goes into `attrs` too."""
        findings = cls(rows)
        filled = {title: records for title, records in (tables or {}).items() if records}
        findings.attrs = {"notes": list(dict.fromkeys(notes)), "tables": filled, **more}
        return findings

    @property
    def notes(self) -> list[str]:
        return self.attrs.get("notes", [])

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {title: pd.DataFrame(rows) for title, rows in self.attrs.get("tables", {}).items()}

    def __repr__(self) -> str:
        tables = [f"{title}\n{table!r}" for title, table in self.tables.items()]
        return "\n\n".join(filter(None, ["\n".join(self.notes), super().__repr__(), *tables]))

    def _repr_html_(self) -> str:
        notes = [f"<p>{escape(note)}</p>" for note in self.notes]
        tables = [f"<h4>{escape(title)}</h4>{table._repr_html_()}" for title, table in self.tables.items()]
        return "".join([*notes, pd.DataFrame(self)._repr_html_() or "", *tables])
