"""The works that the methods cite, for a reference list and for BibTeX."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reference:
    authors: str  # "Surname, A. B.; Surname, C."
    year: int
    title: str
    journal: str
    volume: str
    pages: str
    doi: str = ""

    @property
    def surnames(self) -> list[str]:
        return [author.partition(",")[0] for author in self.authors.split("; ")]

    def __str__(self) -> str:
        """As it is cited in a sentence."""
        names = " and ".join(self.surnames) if len(self.surnames) < 3 else f"{self.surnames[0]} et al."
        return f"{names} {self.year}"

    def entry(self) -> str:
        where = f"{self.journal} {self.volume}:{self.pages}" if self.volume else self.journal
        doi = f" doi:{self.doi}" if self.doi else ""
        return f"{self.authors} ({self.year}). {self.title}. {where}.{doi}"

    def bibtex(self) -> str:
        fields = {
            "author": self.authors.replace("; ", " and "),
            "year": self.year,
            "title": f"{{{self.title}}}",
        }
        fields |= {
            "journal": self.journal,
            "volume": self.volume,
            "pages": self.pages.replace("–", "--"),
            "doi": self.doi,
        }
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        return f"@article{{{self.surnames[0].lower()}{self.year},\n{lines}}}\n"


STAN = Reference(
    "Carpenter, B.; Gelman, A.; Hoffman, M. D.; Lee, D.; Goodrich, B.; Betancourt, M.; Brubaker, M.; Guo, "
    "J.; Li, P.; Riddell, A.",
    2017,
    "Stan: a probabilistic programming language",
    "Journal of Statistical Software",
    "76",
    "1–32",
    "10.18637/jss.v076.i01",
)
NUTS = Reference(
    "Hoffman, M. D.; Gelman, A.",
    2014,
    "The No-U-Turn sampler: adaptively setting path lengths in Hamiltonian Monte Carlo",
    "Journal of Machine Learning Research",
    "15",
    "1593–1623",
)
RHAT = Reference(
    "Vehtari, A.; Gelman, A.; Simpson, D.; Carpenter, B.; Bürkner, P.-C.",
    2021,
    "Rank-normalization, folding, and localization: an improved R-hat for assessing convergence of MCMC",
    "Bayesian Analysis",
    "16",
    "667–718",
    "10.1214/20-BA1221",
)
BFMI = Reference(
    "Betancourt, M.",
    2016,
    "Diagnosing suboptimal cotangent disintegrations in Hamiltonian Monte Carlo",
    "arXiv:1604.00695",
    "",
    "",
)
LOO = Reference(
    "Vehtari, A.; Gelman, A.; Gabry, J.",
    2017,
    "Practical Bayesian model evaluation using leave-one-out cross-validation and WAIC",
    "Statistics and Computing",
    "27",
    "1413–1432",
    "10.1007/s11222-016-9696-4",
)
POWER_SCALING = Reference(
    "Kallioinen, N.; Paananen, T.; Bürkner, P.-C.; Vehtari, A.",
    2024,
    "Detecting and diagnosing prior and likelihood sensitivity with power-scaling",
    "Statistics and Computing",
    "34",
    "57",
    "10.1007/s11222-023-10366-5",
)
QUADRATURE = Reference(
    "Naylor, J. C.; Smith, A. F. M.",
    1982,
    "Applications of a method for the efficient computation of posterior distributions",
    "Applied Statistics",
    "31",
    "214–225",
    "10.2307/2347995",
)
EXPECTATION_PROPAGATION = Reference(
    "Minka, T. P.",
    2001,
    "Expectation propagation for approximate Bayesian inference",
    "Uncertainty in Artificial Intelligence",
    "17",
    "362–369",
)
IMPORTANCE_CORRECTION = Reference(
    "Timonen, J.; Siccha, N.; Bales, B.; Lähdesmäki, H.; Vehtari, A.",
    2023,
    "An importance sampling approach for reliable and efficient inference in Bayesian ordinary "
    "differential equation models",
    "Stat",
    "12",
    "e614",
    "10.1002/sta4.614",
)
SUPERPLOTS = Reference(
    "Lord, S. J.; Velle, K. B.; Mullins, R. D.; Fritz-Laylin, L. K.",
    2020,
    "SuperPlots: communicating reproducibility and variability in cell biology",
    "Journal of Cell Biology",
    "219",
    "e202001064",
    "10.1083/jcb.202001064",
)
ORNSTEIN_UHLENBECK = Reference(
    "Uhlenbeck, G. E.; Ornstein, L. S.",
    1930,
    "On the theory of the Brownian motion",
    "Physical Review",
    "36",
    "823–841",
    "10.1103/PhysRev.36.823",
)
KAPLAN_MEIER = Reference(
    "Kaplan, E. L.; Meier, P.",
    1958,
    "Nonparametric estimation from incomplete observations",
    "Journal of the American Statistical Association",
    "53",
    "457–481",
    "10.1080/01621459.1958.10501452",
)
SMOOTHER = Reference(
    "Durbin, J.; Koopman, S. J.",
    2002,
    "A simple and efficient simulation smoother for state space time series analysis",
    "Biometrika",
    "89",
    "603–616",
    "10.1093/biomet/89.3.603",
)
METROPOLIS = Reference(
    "Tierney, L.",
    1994,
    "Markov chains for exploring posterior distributions",
    "Annals of Statistics",
    "22",
    "1701–1728",
    "10.1214/aos/1176325750",
)

EVERY = [value for value in list(globals().values()) if isinstance(value, Reference)]


def cited_in(text: str) -> list[Reference]:
    return sorted(
        (work for work in EVERY if str(work) in text), key=lambda work: (work.surnames[0], work.year)
    )
