// Colours repeat in a busy cluster, so pointing at a job, or tabbing to it, makes its GPUs stand out.

let chosen;

function paint() {
  document.body.classList.toggle("choosing", Boolean(chosen));
  for (const each of document.querySelectorAll(".chosen")) each.classList.remove("chosen");
  if (!chosen) return;
  for (const each of document.querySelectorAll(`[data-user="${CSS.escape(chosen)}"]`)) each.classList.add("chosen");
}

function choose(event) {
  const user = event.target.closest("[data-user]")?.dataset.user;
  if (user === chosen) return;
  chosen = user;
  paint();
}

document.addEventListener("pointerover", choose);
document.addEventListener("focusin", choose);
document.addEventListener("drawn", paint);
document.addEventListener("click", (event) => {
  const user = event.target.closest("g[data-user]:not(.hue-other)")?.dataset.user;
  if (user) location.assign(`${document.body.dataset.root}jobs/${user}`);
});
