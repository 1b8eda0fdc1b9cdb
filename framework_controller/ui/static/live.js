// Keep the page current. Its whole state is in its address, and the server draws whatever that asks for.

import { morph } from "./morph.js";

const RECONNECT_MS = 2000;
let socket;
let toShow; // the id of an element to scroll to, once it has been drawn

export function openSocket(path) {
  return new WebSocket(`ws://${location.host}${path}`);
}

function connect() {
  const query = location.search;
  socket = openSocket(location.pathname + query);
  socket.onopen = () => {
    document.getElementById("gone").hidden = true;
    if (location.search !== query) askAgain();
  };
  socket.onmessage = (message) => draw(JSON.parse(message.data));
  socket.onclose = () => {
    // Leaving the page closes it too, and that is no news.
    setTimeout(() => (document.getElementById("gone").hidden = false), RECONNECT_MS / 4);
    setTimeout(connect, RECONNECT_MS);
  };
}

function askAgain() {
  if (socket.readyState === WebSocket.OPEN) socket.send(location.search.slice(1));
}

function draw({ title, ...parts }) {
  if (title) document.title = title;
  const focused = document.activeElement;
  for (const [id, markup] of Object.entries(parts)) {
    const template = document.createElement("template");
    template.innerHTML = markup; // from the server's templates, which escape every value
    morph(document.getElementById(id), template.content);
  }
  if (document.activeElement !== focused) focused.focus({ preventScroll: true }); // its row has moved
  document.dispatchEvent(new Event("drawn"));
  document.getElementById(toShow)?.scrollIntoView({ block: "nearest" });
  toShow = undefined;
}

const fields = () => document.querySelectorAll("[data-query]");

// A link may have been drawn before the latest key was pressed.
function withFields(address) {
  const url = new URL(address, location);
  for (const { name, value } of fields()) value ? url.searchParams.set(name, value) : url.searchParams.delete(name);
  return url;
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-stay]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const url = withFields(link.getAttribute("href"));
  if (url.href === location.href) return document.getElementById(link.dataset.show)?.scrollIntoView();
  history.pushState(null, "", url);
  toShow = link.dataset.show;
  askAgain();
});

document.addEventListener("input", (event) => {
  if (!event.target.matches("[data-query]")) return;
  const url = withFields(location.href);
  url.searchParams.delete("page");
  history.replaceState(null, "", url);
  askAgain();
});

addEventListener("popstate", () => {
  for (const field of fields()) field.value = new URLSearchParams(location.search).get(field.name) ?? "";
  askAgain();
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target === search || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.focus();
});

connect();
