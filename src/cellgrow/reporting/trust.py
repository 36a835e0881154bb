"""What the checks of a study's fits mean for its answer."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from cellgrow.diagnostics.adequacy import checks_left_out
from cellgrow.figures.study import Study
from cellgrow.lineages.reasons import counted
from cellgrow.reporting.blocks import Finding

_MOST_SPELLED_OUT = 6


@dataclass
class Checks:
    """`rows` are `diagnose`'s, with a column `fit` that names each one's law."""

    study: Study
    rows: pd.DataFrame

    @cached_property
    def failed(self) -> pd.DataFrame:
        return self.rows[~self.rows["passed"]]

    @property
    def converged(self) -> bool:
        return not (self.failed["section"] == "convergence").any()

    def about(self, condition: str) -> pd.DataFrame:
        """The model checks that a condition's favoured law failed. That a rejected law misfits is no news."""
        units = ["", *(unit.label for unit in self.study.design.of(condition))]
        model = self.failed[(self.failed["section"] == "model") & self.failed["condition"].isin(units)]
        return model[model["fit"] == self.study.favoured_first(condition)[0].name]

    def found(self, condition: str, *checks: str) -> bool:
        return bool(self.about(condition)["check"].isin(checks).any())

    def evidence_is_wrong(self, condition: str) -> bool:
        """Noise that is correlated, but taken as independent, makes any law's lead many times too large."""
        independent = self.study.config["growth"]["noise"] == "independent"
        return independent and self.found(condition, "residual correlation")

    def finding(self) -> Finding:
        study, gate = self.study, self.failed[self.failed["section"] == "convergence"]
        sentences = [
            f"{_the_fit(law).capitalize()} has NOT converged ({', '.join(rows['check'])}). "
            f"{rows['advice'].iloc[0]}"
            for law, rows in gate.groupby("fit", sort=False)
        ] or ["The sampler passed every convergence check."]
        if not study.fits:
            return Finding("Trust", sentences, warning=True)

        doubts = pd.concat(map(self.about, study.conditions)).drop_duplicates()
        spelled = doubts.drop_duplicates(["fit", "check"]).head(_MOST_SPELLED_OUT)
        for row in spelled.itertuples():
            where = "" if row.worst in row.advice else f" ({row.worst})"
            sentences.append(f"{row.check.capitalize()} in {_the_fit(row.fit)}{where}. {row.advice}")
        if study.has_rates and len(doubts):
            sentences.append("These concern that law's own estimates. The headline is the rate model's.")
        rest = (self.failed["section"] == "model").sum() - len(spelled)
        if rest and doubts.empty:
            notes = f"The table under Sampler has {counted(rest, 'note')} on the others."
            sentences[-1] += f" The favoured law passed every check of the model. {notes}"
        elif rest:
            sentences.append(f"The table of checks, under Sampler, has {counted(rest, 'more note')}.")
        elif self.failed.empty and (self.rows["section"] == "model").any():
            sentences[0] += " No check of the model found fault."
        sentences += checks_left_out(study.tree)
        return Finding("Trust", sentences, warning=bool(len(gate) or (len(doubts) and not study.has_rates)))


def _the_fit(law: str) -> str:
    return f"the {law} fit" if law else "the fit"
