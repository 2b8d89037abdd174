// DOM helpers. Text enters the page only as text nodes, never as markup.

const COLORS = ["#4470c8", "#e07b39", "#2f9e7c", "#9a62c4", "#c9558b", "#8a9a2b", "#3aa3b8", "#96694c"];

const getElement = (selector) => document.querySelector(selector);
const formatCount = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const formatSeconds = (value) => (value === null ? "–" : `${value.toFixed(1)} s`);
const formatPercent = (proportion) => `${Math.round(100 * proportion)}%`;

function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function getColor({ id }) {
  return id === UNKNOWN_SPEAKER.id ? "#8b93a1" : (COLORS[id] ?? `hsl(${(id * 137.5) % 360} 45% 52%)`);
}

function createSwatch(color) {
  return createElement("span", { className: "dot", style: `background: ${color}` });
}

function createSpeakerLabel(speaker) {
  const name = createElement("bdi", {}, speaker.name);
  return createElement("span", { className: "name" }, createSwatch(getColor(speaker)), name);
}

function createButton(key, onclick, ...children) {
  const hint = key ? [createElement("kbd", {}, key)] : [];
  return createElement("button", { type: "button", onclick }, ...children, ...hint);
}

function formatTime(seconds) {
  const whole = Math.floor(seconds);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const pad = (value) => String(value).padStart(2, "0");
  return `${hours ? `${hours}:${pad(minutes)}` : minutes}:${pad(whole % 60)}`;
}

function downloadFile(name, text) {
  createElement("a", { download: name, href: URL.createObjectURL(new Blob([text])) }).click();
}
