// A view is unpacked and drawn by Bokeh when it comes near the screen, so a long page opens at once.
const drawings = new Map();
const byTouch = matchMedia("(pointer: coarse)").matches;

function unpack(script) {
  const bytes = Uint8Array.from(atob(script.textContent), (c) => c.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

async function draw(view) {
  const panels = [...view.querySelectorAll(".panel")];
  try {
    const json = await unpack(view.querySelector("script")).json();
    const root_ids = json.roots.map((root) => root.id), places = [...panels, view.querySelector(".controls")];
    const roots = Object.fromEntries(root_ids.map((id, n) => [id, places[n]]));
    const [views] = await Bokeh.embed.embed_items({ view: json }, [{ docid: "view", root_ids, roots }]);
    const doc = views.roots[0].model.document, plots = doc.roots().slice(0, panels.length);
    if (byTouch) for (const plot of plots) dragWith(plot, null);
    view.dataset.drawn = "yes";
    return { doc, plots, views };
  } catch (error) {
    view.querySelector(".live").hidden = true;
    view.querySelector(".still").style.display = "block";
    throw error;
  }
}

function drawing(view) {
  if (!drawings.has(view)) drawings.set(view, draw(view));
  return drawings.get(view);
}

// On a touch screen no tool takes a swipe, which scrolls the page, until Zoom is pressed.
function dragWith(plot, type) {
  const tool = plot.toolbar.tools.find((each) => each.type === type) ?? null;
  for (const each of plot.toolbar.tools) {
    if (["PanTool", "BoxZoomTool"].includes(each.type)) each.active = each === tool;
  }
  plot.toolbar.active_drag = tool;
}

// Views far from the screen keep their width, so that resizing the window redraws only the near ones.
const near = new IntersectionObserver((entries) => {
  for (const { target: view, isIntersecting } of entries) {
    const live = view.querySelector(".live");
    if (isIntersecting) drawing(view);
    live.style.width = isIntersecting || !drawings.has(view) || !live.offsetWidth ? "" : `${live.offsetWidth}px`;
  }
}, { rootMargin: "300px 0px" });

// Moves an axis by a share of its length, and stretches it about its middle.
function move(range, scale, shift, stretch) {
  const [to, from] = scale.type === "LogScale" ? [Math.log, Math.exp] : [Number, Number];
  const length = to(range.end) - to(range.start);
  const middle = to(range.start) + length * (0.5 + shift);
  range.have_updated_interactively = true;
  range.setv({ start: from(middle - (stretch * length) / 2), end: from(middle + (stretch * length) / 2) });
}

const MOVES = {
  ArrowLeft: [-0.1, 0, 1], ArrowRight: [0.1, 0, 1], ArrowUp: [0, 0.1, 1], ArrowDown: [0, -0.1, 1],
  "+": [0, 0, 0.8], "=": [0, 0, 0.8], "-": [0, 0, 1.25],
};

function toggle(button) {
  const pressed = button.getAttribute("aria-pressed") !== "true";
  button.setAttribute("aria-pressed", pressed);
  return pressed;
}

let clicked = null;
for (const view of document.querySelectorAll(".view")) {
  const eachPlot = async (action) => (await drawing(view)).plots.forEach(action);
  const reset = () => eachPlot((plot) => plot.reset.emit());
  near.observe(view);
  view.addEventListener("pointerdown", () => { clicked = view; }, { capture: true });
  view.querySelector("[data-tool=reset]").addEventListener("click", reset);
  view.querySelector("[data-tool=zoom]").addEventListener("click", (event) => {
    const tool = toggle(event.currentTarget) ? "BoxZoomTool" : byTouch ? null : "PanTool";
    eachPlot((plot) => dragWith(plot, tool));
  });
  for (const entry of view.querySelectorAll("[data-series]")) {
    entry.addEventListener("click", () => {
      const visible = toggle(entry);
      eachPlot((plot) => {
        for (const renderer of plot.renderers) if (renderer.name === entry.dataset.series) renderer.visible = visible;
      });
    });
  }
  view.querySelector(".panels").addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "0") reset();
    if (!(event.key in MOVES)) return;
    event.preventDefault();
    const [right, up, stretch] = MOVES[event.key];
    eachPlot((plot) => {
      move(plot.x_range, plot.x_scale, right, stretch);
      move(plot.y_range, plot.y_scale, up, stretch);
    });
  });
}

// A click on an event's dot opens it in its chapter's event browser.
addEventListener("cellgrow-event", async ({ detail: label }) => {
  const browser = clicked?.closest("article").querySelector("[data-name=event_browser] .view");
  if (!browser) return;
  browser.closest("figure").scrollIntoView();
  const show = (await drawing(browser)).doc.get_model_by_name("show event");
  show.execute(show, { label });
});
