// Keep the page current. Its whole state is in its address, and the server draws whatever that asks for.

import { morph } from "./morph.js";

export const RECONNECT_MS = 2000;
export const LAST_LIST = "list"; // the key under which this tab remembers the filters of the list of jobs
const SILENCE_MS = 5000; // the server says something every second
let socket;
let toShow; // of a link: the id of an element to scroll to once it has been drawn, and which part of it

// A socket whose server or tunnel hangs stays open for minutes, so silence counts as its end too.
export function listen(path, onMessage, onLoss) {
  const opened = new WebSocket(`ws://${location.host}${path}`);
  let timer;
  const drop = () => {
    clearTimeout(timer);
    opened.onmessage = opened.onclose = null;
    opened.close();
  };
  const lose = () => {
    drop();
    onLoss();
  };
  const expectMore = () => {
    clearTimeout(timer);
    timer = setTimeout(lose, SILENCE_MS);
  };
  opened.onmessage = ({ data }) => {
    expectMore();
    if (data !== "{}") onMessage(JSON.parse(data));
  };
  opened.onclose = lose;
  expectMore();
  return Object.assign(opened, { drop });
}

function connect() {
  const query = location.search;
  const gone = document.getElementById("gone");
  const receive = (parts) => {
    gone.hidden = true;
    draw(parts);
  };
  socket = listen(location.pathname + query, receive, () => {
    // Leaving the page closes it too, and that is no news.
    setTimeout(() => (gone.hidden = false), RECONNECT_MS / 4);
    setTimeout(connect, RECONNECT_MS);
  });
  socket.onopen = () => location.search !== query && askAgain();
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
  document.getElementById(toShow?.show)?.scrollIntoView({ block: toShow.block ?? "nearest" });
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
  toShow = { ...link.dataset };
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

addEventListener("pagehide", () => document.getElementById("table") && sessionStorage.setItem(LAST_LIST, location.search));

connect();
