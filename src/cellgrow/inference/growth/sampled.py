"""The route on which NUTS samples every event: stan/<law>.stan."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cellgrow.inference.growth.compress import Compressed
from cellgrow.inference.growth.conditional import Conditional, own_scale_estimate
from cellgrow.inference.growth.coordinates import chains_last, hierarchy_data, hierarchy_start
from cellgrow.models.growth.model import Events, Upper


class Sampled:
    name = "sampled"

    def __init__(self, compressed: Compressed, sketched: Upper, threads: Callable[[], int]) -> None:
        self.compressed, self.threads = compressed, threads
        tangent, table = compressed.tangent, compressed.table
        series, model, forms = tangent.series, tangent.model, tangent.table.forms
        self.program = model.law.name
        self.scale_estimate = own_scale_estimate(compressed, sketched.hyper)
        n_scales = 0 if model.shared_scale else series.n_events
        cut_mean, cut_sd = model.a0_prior(series.born, 0.0, 0.0)
        self.data: dict[str, Any] = hierarchy_data(compressed, sketched) | {
            "n_events": series.n_events,
            "cell": series.cell + 1,
            "born": series.born,
            "cut_a0_mean": cut_mean,
            "cut_a0_sd": cut_sd,
            "n_scales": n_scales,
            "lognormal_scales": model.lognormal_scales,
            "n_frames": series.n_frames,
            "n_nodes": len(compressed.node_age),
            "node_age": compressed.node_age,
            "node_size": compressed.node_size,
            "n_terms": table.mixing.shape[1:],
            "pad": model.pad,
            "window": table.window,
            "n_weights": len(table.mixing),
            "mixing": table.mixing.reshape(len(table.mixing), -1),
            "form": compressed.form(),
            "log_determinant": table.log_determinant.sum(0),
            "reference_a0": tangent.reference.a0,
            "reference_k": tangent.reference.k,
            "reference_gamma": tangent.reference.gamma,
            "curvature": forms[[0, 0, 1], [0, 1, 1]],
            "gradient": forms[:2, -1],
            "n_tilts": 2 * model.law.shaped,
            "tilt": -forms[:2, 2] if model.law.shaped else [],
            "log_scale_estimate": self.scale_estimate[0][:n_scales],
            "log_scale_precision": self.scale_estimate[1][:n_scales],
        }

    def start(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        sizes = {"z_a0": "n_events", "z_k": "n_events", "z_sigma": "n_scales"}
        return hierarchy_start(self.data, rng) | {
            name: rng.uniform(-2, 2, self.data[size]) for name, size in sizes.items()
        }

    def events(
        self, upper: Upper, variables: dict[str, np.ndarray], rng: np.random.Generator, dtype: type = float
    ) -> Events:
        """Stan writes only z, as writing a0, k and sigma too would take as long as sampling them."""
        conditional = Conditional(self.compressed, upper, self.threads())
        z_sigma = chains_last(variables["z_sigma"]) if "z_sigma" in variables else 0.0
        estimate, precision = (part[:, None] for part in self.scale_estimate)
        log_scale = conditional.scales.place(estimate, precision, z_sigma)
        return conditional.place(
            chains_last(variables["z_a0"]), chains_last(variables["z_k"]), log_scale, dtype
        )

    def error(self, upper: Upper) -> float:
        return 0.0

    def log_likelihood(self, upper: Upper, dtype: type = float) -> np.ndarray:
        return Conditional(self.compressed, upper, self.threads()).log_likelihood(dtype=dtype)
