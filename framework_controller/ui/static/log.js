// The log. Only the lines in sight are in the document, so its length does not matter. A line is only ever text.

import { listen, RECONNECT_MS } from "./live.js";

const LINE_PX = 18; // as in job.css
const SPARE_LINES = 30;
const HUES = 10;

const [view, paper, shown, search, count, empty, latest, ending, again, context] =
  ["window", "paper", "lines", "search", "count", "empty", "latest", "ending", "again", "context"].map((name) =>
    document.getElementById(`log-${name}`),
  );

let source = {}; // what the server says of the log to show
let socket;
let lines = []; // each has a number, a task, a text and a time
let matches = []; // those that are listed
let needle = "";
let chosen; // a match that is shown among all the lines around it
const openBars = new Map(); // by task: the line that its bar's next drawing replaces
let follows = true;
let isPainting = false;
let hasEnded = false;
let isOutdated = false; // the lines are from an earlier connection
let hadLostCluster = false;
let nextTry;
const rows = new Map(); // by line

function open() {
  [lines, matches, follows, chosen] = [[], [], true, undefined];
  ending.textContent = "";
  connect();
  repaint();
}

// The server sends the whole log each time. What is shown stays until that begins.
function connect() {
  socket?.drop();
  clearTimeout(nextTry);
  [hasEnded, isOutdated, again.hidden] = [false, true, true];
  socket = source.log ? listen(`${location.pathname}/log?${source.log}`, receive, lose) : undefined;
  if (socket) socket.onopen = () => (ending.textContent = "");
}

function lose() {
  ending.textContent = "The log has been cut off. The page goes on trying.";
  nextTry = setTimeout(connect, RECONNECT_MS);
}

function receive(message) {
  if (message.lines) {
    if (isOutdated) {
      [lines, matches, chosen, isOutdated] = [[], [], undefined, false];
      openBars.clear();
    }
    add(message.lines.map(([task, text, time, part]) => ({ task, text, time, part })).filter(isNew));
    dropOldest();
  } else {
    socket.drop();
    ending.textContent = message.end;
    again.hidden = !message.failed;
    hasEnded = true;
    if (message.mayPass) nextTry = setTimeout(connect, RECONNECT_MS);
  }
  repaint();
}

// A bar's new drawing goes into the line of its last one.
function isNew(line) {
  const bar = line.part && openBars.get(line.task);
  if (line.part === "open") openBars.set(line.task, bar || line);
  else if (line.part) openBars.delete(line.task);
  if (!bar) return true;
  bar.text = line.text;
  rows.get(bar)?.remove();
  rows.delete(bar);
  return false;
}

// Each task's lines arrive in order, but apart from the others'. So the newest are sorted again, by their times.
function add(fresh) {
  let number = lines.at(-1)?.number ?? 0;
  if (showsTasks() && fresh.every((line) => line.time)) {
    const earliest = Math.min(...fresh.map((line) => line.time));
    const later = lines.splice(lines.findLastIndex((line) => !(line.time > earliest)) + 1);
    number -= later.length;
    matches.length = matches.findLastIndex((line) => line.number <= number) + 1;
    fresh = later.concat(fresh).sort((one, other) => one.time - other.time);
  }
  for (const line of fresh) {
    line.number = ++number;
    lines.push(line);
    if (isListed(line)) matches.push(line);
  }
}

function dropOldest() {
  if (lines.length <= source.most) return;
  lines.splice(0, lines.length - source.most);
  const firstKept = matches.findIndex((line) => line.number >= lines[0].number);
  view.scrollTop -= matches.splice(0, firstKept < 0 ? Infinity : firstKept).length * LINE_PX;
}

const showsTasks = () => new URLSearchParams(source.log).get("task") === "all";
const isMatch = (line) => !needle || line.text.toLowerCase().includes(needle);
const isListed = (line) => chosen || isMatch(line);

function find() {
  if (needle === search.value.toLowerCase()) return;
  needle = search.value.toLowerCase();
  list(undefined);
}

// Without a line, only the matches. With one, all lines, and that one in the middle.
function list(line) {
  chosen = line;
  matches = lines.filter(isListed);
  follows = !line;
  shown.replaceChildren();
  rows.clear();
  paper.style.height = `${matches.length * LINE_PX}px`;
  if (line) view.scrollTop = matches.indexOf(line) * LINE_PX - view.clientHeight / 2;
  repaint();
}

// The match before the chosen one, or after it. From the list, the last one.
function step(backwards) {
  const all = lines.filter(isMatch);
  const next = all.at(chosen ? (all.indexOf(chosen) + (backwards ? -1 : 1)) % all.length : -1);
  if (needle && next) list(next);
}

function repaint() {
  if (!isPainting) requestAnimationFrame(paint);
  isPainting = true;
}

function paint() {
  isPainting = false;
  paper.style.height = `${matches.length * LINE_PX}px`;
  if (follows) view.scrollTop = view.scrollHeight;
  const first = Math.max(Math.floor(view.scrollTop / LINE_PX) - SPARE_LINES, 0);
  const inSight = matches.slice(first, first + Math.ceil(view.clientHeight / LINE_PX) + 2 * SPARE_LINES);
  shown.style.top = `${first * LINE_PX}px`;
  placeRows(inSight);
  const total = `${lines.length.toLocaleString("en")} line${lines.length === 1 ? "" : "s"}`;
  const kept = lines.length >= source.most ? `the last ${total}` : total;
  count.textContent = needle && !chosen ? `${matches.length.toLocaleString("en")} of ${kept}` : kept;
  shown.classList.toggle("filtered", Boolean(needle && !chosen));
  context.hidden = !(needle && matches.length);
  context.textContent = chosen ? "Only matches" : "Show context";
  const nothing = hasEnded ? "No line of this log is kept." : source.silence;
  empty.textContent = matches.length || !again.hidden ? "" : lines.length ? "No line matches." : nothing;
  latest.hidden = follows;
}

// Rows that stay in sight are left alone, so text can be selected while lines arrive.
function placeRows(inSight) {
  const wanted = new Set(inSight);
  for (const [line, row] of rows) {
    if (wanted.has(line)) continue;
    row.remove();
    rows.delete(line);
  }
  let next = shown.firstChild;
  for (const line of inSight) {
    if (rows.has(line)) next = next.nextSibling;
    else rows.set(line, shown.insertBefore(rowOf(line), next));
    rows.get(line).dataset.number = line.number;
    rows.get(line).classList.toggle("chosen", line === chosen);
  }
}

function rowOf({ task, text, time }) {
  const row = document.createElement("div");
  if (time) row.title = new Date(time).toLocaleString();
  if (showsTasks()) {
    const hue = [...task].reduce((sum, character) => sum + character.codePointAt(0), 0) % HUES;
    row.append(tagged("b", task, `hue-${hue}`));
  }
  const lower = text.toLowerCase();
  let from = 0;
  // Lower case can be longer, as for İ. The places would then be wrong.
  for (let at; needle && lower.length === text.length && (at = lower.indexOf(needle, from)) >= 0; ) {
    row.append(text.slice(from, at), tagged("mark", text.slice(at, (from = at + needle.length))));
  }
  row.append(text.slice(from));
  return row;
}

function tagged(tag, textContent, className = "") {
  return Object.assign(document.createElement(tag), { textContent, className });
}

function noticeSource() {
  const before = source.log;
  source = { ...document.querySelector("[data-log]")?.dataset };
  const hasLostCluster = Boolean(document.getElementById("lost"));
  if (source.log !== before) open();
  else if (hadLostCluster && !hasLostCluster && !hasEnded) connect(); // its stream may hang on a dead link
  hadLostCluster = hasLostCluster;
  find();
  repaint();
}

view.addEventListener("scroll", () => {
  follows = !chosen && view.scrollHeight - view.scrollTop - view.clientHeight < LINE_PX;
  repaint();
});
latest.onclick = () => {
  follows = true;
  view.focus();
  repaint();
};
again.onclick = open;
context.onclick = () => (chosen ? list(undefined) : step());
shown.onclick = ({ target }) => {
  const [line] = [...rows].find(([, row]) => row.contains(target)) ?? [];
  if (line && needle && !chosen && getSelection().isCollapsed) list(line);
};
search.addEventListener("input", find);
search.addEventListener("keydown", (event) => event.key === "Enter" && step(event.shiftKey));
document.addEventListener("drawn", noticeSource);
noticeSource();
