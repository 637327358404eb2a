// Sorts the findings, and shows them a batch at a time so that a long list stays quick.
const list = document.getElementById("findings");
const BATCH = Number(list.dataset.batch);
const more = document.getElementById("more");
const order = document.getElementById("order");
let shown = BATCH;

function show(finding, visible) {
  finding.classList.toggle("later", !visible);
  const pictures = visible && finding.querySelector("template");
  if (pictures) pictures.replaceWith(pictures.content);
}

function refresh() {
  [...list.children].forEach((finding, place) => show(finding, place < shown));
  const left = list.children.length - shown;
  more.hidden = left <= 0;
  more.textContent = `Show more (${left.toLocaleString("en")} left)`;
}

order.addEventListener("change", () => {
  const sign = order.value.startsWith("-") ? -1 : 1;
  const key = order.value.replace("-", "");
  const value = (finding) => sign * Number(finding.dataset[key]);
  // A missing value is NaN, and goes last.
  const compare = (a, b) => isNaN(value(a)) - isNaN(value(b)) || value(a) - value(b) || a.dataset.rank - b.dataset.rank;
  list.append(...[...list.children].sort(compare));
  shown = BATCH;
  refresh();
});

more.addEventListener("click", () => {
  shown *= 2;
  refresh();
});

for (const link of document.querySelectorAll("#part a")) {
  link.addEventListener("click", () => show(document.querySelector(link.getAttribute("href")), true));
}
for (const controls of document.querySelectorAll(".controls")) controls.hidden = false;
refresh();
