// Downloads. A figure is saved whole, as it prints; one with controls, as they have it now.
const DOTS_PER_INCH = 600;

function download(name, blob) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function pictureOf(view) {
  const picture = view.querySelector(".still > svg").cloneNode(true);
  if (!view.querySelector(".controls")) return picture;
  // Under the still picture's legend go the panels that are on the screen.
  const { plots, views } = await drawing(view);
  const header = picture.querySelector(".header"), background = picture.querySelector("rect");
  const width = picture.viewBox.baseVal.width, top = Number(header.dataset.height);
  const grid = view.querySelector(".panels").getBoundingClientRect(), shrink = width / grid.width;
  picture.replaceChildren(background, header);
  plots.forEach((plot, n) => {
    const box = view.querySelectorAll(".panel")[n].getBoundingClientRect();
    const markup = views.get(plot).export("svg").ctx.get_serialized_svg(true);
    const group = picture.appendChild(document.createElementNS(picture.namespaceURI, "g"));
    group.setAttribute("transform", `translate(0 ${top}) scale(${shrink}) translate(${box.x - grid.x} ${box.y - grid.y})`);
    group.append(new DOMParser().parseFromString(markup, "image/svg+xml").documentElement);
  });
  const height = Math.ceil(top + shrink * grid.height);
  background.setAttribute("height", height);
  picture.setAttribute("viewBox", `0 0 ${width} ${height}`);
  picture.setAttribute("height", `${(parseFloat(picture.getAttribute("width")) * height) / width}mm`);
  return picture;
}

async function svgOf(view) {
  return new Blob([new XMLSerializer().serializeToString(await pictureOf(view))], { type: "image/svg+xml" });
}

async function pngOf(view) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(await svgOf(view)) });
  await image.decode();
  const canvas = document.createElement("canvas");
  canvas.width = (image.width * DOTS_PER_INCH) / 96;
  canvas.height = (image.height * DOTS_PER_INCH) / 96;
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return new Promise((resolve) => canvas.toBlob(resolve, "image/png"));
}

// Quoted, and kept from being run as a formula.
const quoted = (text) => `"${String(text).replace(/^(?=\s*[=+\-@]|[\t\r])/, "'").replaceAll('"', '""')}"`;

async function shownRows(view) {
  const simulated = view.querySelector(".note").textContent.startsWith("Simulated");
  const lines = ["panel,series,x_axis,y_axis,x,y,simulated"];
  for (const plot of (await drawing(view)).plots) {
    for (const { name, data_source: { data } } of plot.renderers) {
      const words = [plot.title?.text ?? "", name, plot.below[0].axis_label, plot.left[0].axis_label].map(quoted);
      const [xs, ys] = data.xs ? [data.xs[0], data.ys[0]] : [data.x ?? [], data.y];
      xs.forEach((x, n) => Number.isNaN(x) || lines.push([...words, x, ys[n].toPrecision(7), simulated].join()));
    }
  }
  return `${lines.join("\n")}\n`;
}

async function csvOf(view) {
  const table = view.closest("figure").querySelector("script.csv");
  const text = table ? await unpack(table).text() : await shownRows(view);
  return new Blob(["\ufeff", text], { type: "text/csv" }); // the byte order mark makes Excel read µ
}

for (const button of document.querySelectorAll("[data-save]")) {
  button.addEventListener("click", async () => {
    const format = button.dataset.save, view = button.closest(".view");
    if (format === "bib") return download("references.bib", new Blob([button.nextElementSibling.textContent]));
    const name = format === "csv" ? view.closest("figure").dataset.name : view.dataset.file;
    download(`${name}.${format}`, await { svg: svgOf, png: pngOf, csv: csvOf }[format](view));
  });
}
