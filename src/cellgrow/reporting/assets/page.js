// Tabs, printing and the contents.
function select(tab) {
  for (const each of tab.parentElement.children) {
    each.setAttribute("aria-selected", each === tab);
    each.tabIndex = each === tab ? 0 : -1;
    document.getElementById(each.getAttribute("aria-controls")).classList.toggle("closed", each !== tab);
  }
}

for (const list of document.querySelectorAll("[role=tablist]")) {
  const tabs = [...list.children];
  for (const tab of tabs) tab.addEventListener("click", () => select(tab));
  list.addEventListener("keydown", (event) => {
    const at = tabs.indexOf(event.target);
    const next = { ArrowLeft: at - 1, ArrowRight: (at + 1) % tabs.length, Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    select(tabs.at(next));
    tabs.at(next).focus();
  });
}

// Print shows the still pictures of every tab by CSS alone, but folded tables have to be opened.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of folded) details.open = false;
});

// The contents list the sections of the chapter being read.
const reading = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    for (const part of document.querySelectorAll("nav [data-chapter]")) {
      part.classList.toggle("current", part.dataset.chapter === target.id);
    }
  }
}, { rootMargin: "-20% 0px -79% 0px" });
document.querySelectorAll("article").forEach((article) => reading.observe(article));
