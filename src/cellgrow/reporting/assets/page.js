// A figure is unpacked and drawn when it comes near the screen, so a long page opens at once.
async function draw(figure) {
  const plot = figure.querySelector(".plot");
  try {
    const bytes = Uint8Array.from(atob(figure.querySelector("script").textContent), (c) => c.charCodeAt(0));
    const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    await Bokeh.embed.embed_item(await new Response(unpacked).json(), plot);
    figure.dataset.drawn = "yes";
  } catch (error) {
    plot.textContent = `This figure could not be drawn: ${error}`;
    throw error;
  }
}

const near = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    near.unobserve(target);
    draw(target);
  }
}, { rootMargin: "400px" });
document.querySelectorAll("figure").forEach((figure) => near.observe(figure));

// The contents list the sections of the chapter being read.
const reading = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    for (const part of document.querySelectorAll("nav [data-chapter]")) {
      part.classList.toggle("current", part.dataset.chapter === target.id);
    }
  }
}, { rootMargin: "-20% 0px -79% 0px" });
document.querySelectorAll("article").forEach((article) => reading.observe(article));
