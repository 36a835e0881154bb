// Fills the event browser with the chosen event. The variables come from reporting/browser.py.
const event = Number(choice.value);
const part = (values, index, length) => Array.from(values.slice(index * length, (index + 1) * length));
const ages = Array.from(age.slice(starts[event], starts[event + 1]));
const sizes = Array.from(size.slice(starts[event], starts[event + 1]));
const span = ages.at(-1);

// Lagrange's polynomial through the values at the nodes.
const through = (values) => (t) => values.reduce(
  (sum, y, i) => sum + nodes.reduce((p, x, j) => (i === j ? p : (p * (t / span - x)) / (nodes[i] - x)), y), 0);

points.data = { age: ages, size: sizes };
for (const law of laws) {
  const mean = through(part(law.mean, event, nodes.length));
  const variance = through(part(law.sd, event, nodes.length).map((sd) => sd ** 2));
  const times = Array.from({ length: 41 }, (_, i) => (span * i) / 40);
  const edge = (z, noise) => times.map((t) => mean(t) + z * Math.sqrt(Math.max(variance(t), 0) + noise ** 2));
  law.band.data = {
    age: times,
    mean: times.map(mean),
    low: edge(-1.96, 0),
    high: edge(1.96, 0),
    lowest: edge(-1.96, law.noise[event]),
    highest: edge(1.96, law.noise[event]),
  };
  law.residuals.data = { age: ages, residual: ages.map((t, i) => sizes[i] - mean(t)) };
  const cloud = {};
  for (const name of ["a0", "k"]) {
    const [low, step] = [law[`${name}_low`][event], law[`${name}_step`][event]];
    cloud[name] = part(law[name], event, law.draws).map((level) => low + level * step);
    cloud[`sigma_${name}`] = part(law[`sigma_${name}`], condition[event], law.draws);
  }
  law.cloud.data = cloud;
}
const seen = (flag) => (flag[event] ? "seen" : "not seen");
const where = conditions.length > 1 ? `, condition ${conditions[condition[event]]}` : "";
about.text = `Event ${choice.options[event][1]}${where}: ${ages.length} frames; `
  + `birth ${seen(born)}, division ${seen(divided)}.`;
for (const plot of plots) plot.reset.emit();
