// Fills the event browser with the chosen event. The variables come from figures/events.py.
const asked = cb_data.label === undefined ? undefined : labels.indexOf(cb_data.label);
if (asked === -1) {
  about.text = `Event ${cb_data.label} is not among those that this page holds.`;
  return;
}
if (asked !== undefined) cell.setv({ value: "" }, { silent: true });
if (cb_obj !== choice) {
  const sign = [0, -1, 1][order.options.indexOf(order.value)];
  const listed = labels.map((_, i) => i).filter((i) => cell.value === "" || cells[i] === Number(cell.value));
  if (sign) listed.sort((i, j) => sign * (gains[i] - gains[j]));
  choice.options = listed.map((i) => [String(i), sign ? `${labels[i]} (${gains[i].toFixed(1)})` : labels[i]]);
  choice.value = String(asked ?? listed[0]);
  if (asked !== undefined) cell.properties.options.change.emit();
}

const event = Number(choice.value);
const own = (values) => {
  const length = values.length / labels.length;
  return Array.from(values.slice(event * length, (event + 1) * length));
};
const ages = Array.from(age.slice(starts[event], starts[event + 1]));
const sizes = Array.from(size.slice(starts[event], starts[event + 1]));
const span = ages.at(-1);
const times = Array.from({ length: 41 }, (_, i) => (span * i) / 40);
const backwards = [...times].reverse();

// Lagrange's polynomial through the values at the nodes.
const through = (values) => (t) => values.reduce(
  (sum, y, i) => sum + nodes.reduce((p, x, j) => (i === j ? p : (p * (t / span - x)) / (nodes[i] - x)), y), 0);

for (const law of laws) {
  const fill = (part, data) => { sources[`${law.name} ${part}`].data = data; };
  const mean = through(own(law.size));
  const variance = through(own(law.sd).map((sd) => sd ** 2));
  [own(law.noise)[0], 0].forEach((noise, n) => {
    const edge = (z) => (t) => mean(t) + z * Math.sqrt(Math.max(variance(t), 0) + noise ** 2);
    fill(`band ${n}`, { xs: [[...times, ...backwards]], ys: [[...times.map(edge(-1.96)), ...backwards.map(edge(1.96))]] });
  });
  fill("curve", { xs: [times], ys: [times.map(mean)] });
  fill("points", { x: ages, y: sizes });
  fill("residuals", { xs: [ages], ys: [ages.map((t, i) => sizes[i] - mean(t))] });
  for (const name of ["a0", "k"]) fill(name, { x: own(law[name]), y: own(law[`sigma_${name}`]) });
  law.title.text = `${law.name}: event ${titles[event]}`;
}
about.text = captions[event];
for (const plot of plots) plot.reset.emit();
