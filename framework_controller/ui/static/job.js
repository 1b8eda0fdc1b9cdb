// A job's buttons, and the arrow keys in its grid of tasks.

import { LAST_LIST } from "./live.js";

const element = (id) => document.getElementById(id);
const underWay = new Set(); // by verb, since the page may show an action's result before its answer has come
const lastList = () => sessionStorage.getItem(LAST_LIST) ?? "";

async function perform(verb, uid) {
  const refusal = element("refusal");
  refusal.hidden = true;
  underWay.add(verb);
  let answer;
  try {
    answer = await (await fetch(`${location.pathname}/${verb}?uid=${uid}`, { method: "POST" })).json();
  } catch {
    answer = { error: `Could not ${verb} it: frameworkctl ui gave no answer.` };
  }
  if ("next" in answer) return location.assign(document.body.dataset.root + (answer.next || lastList()));
  refusal.textContent = answer.error ?? "";
  refusal.hidden = !answer.error;
  underWay.delete(verb);
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button[data-verb]");
  if (!button) return;
  const { verb, loss } = button.dataset;
  if (underWay.has(verb) || event.detail > 1) return; // a double click would rerun twice, or undo itself
  const { name, uid } = button.parentElement.dataset;
  if (!loss) return perform(verb, uid);
  element("question").textContent = `${button.textContent} ${name}?`;
  element("loss").textContent = loss;
  element("confirm").textContent = button.textContent;
  element("confirm").onclick = () => {
    element("confirmation").close();
    perform(verb, uid);
  };
  element("confirmation").showModal();
});

element("cancel").onclick = () => element("confirmation").close();

addEventListener("pageshow", () => underWay.clear()); // after the Back button

document.addEventListener("keydown", (event) => {
  const grid = event.target.closest("[data-grid]");
  if (!grid || event.altKey || event.ctrlKey || event.metaKey) return;
  const cells = [...grid.querySelectorAll("a")];
  const row = Number(grid.dataset.grid);
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -row, ArrowDown: row, PageUp: -100, PageDown: 100 };
  const step = { ...steps, Home: -Infinity, End: Infinity }[event.key];
  if (!step) return;
  event.preventDefault();
  cells[Math.min(Math.max(cells.indexOf(event.target) + step, 0), cells.length - 1)].focus();
});
