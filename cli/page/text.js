// Formatting, and making elements. Names reach the document only as text nodes, never as markup.

function scaled(amount, step, units) {
  let unit = 0;
  for (; amount >= step && unit + 1 < units.length; unit++) amount /= step;
  return `${amount.toFixed(unit === 0 || amount >= 100 ? 0 : amount >= 10 ? 1 : 2)} ${units[unit]}`;
}

const TIME_UNITS = ["ns", "µs", "ms", "s"];
const timeText = (nanos) => scaled(nanos, 1000, TIME_UNITS);
const sizeText = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const countText = (count) => count.toLocaleString("en");
const percentText = (fraction) => `${Math.round(100 * fraction)}%`;
const clipped = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
// The end of a node's name says more than its scopes do.
const clippedAtFront = (text, length) => (text.length > length ? `…${text.slice(1 - length)}` : text);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

// An instant, with enough digits to tell it from one that is `precision` later.
function instantText(nanos, precision) {
  const unit = clamp(Math.floor(Math.log10(nanos) / 3), 0, TIME_UNITS.length - 1);
  const digits = clamp(3 * unit - Math.floor(Math.log10(precision)), 0, 3 * unit);
  return `${(nanos / 1000 ** unit).toFixed(digits)} ${TIME_UNITS[unit]}`;
}

const byId = (id) => document.getElementById(id);

// Attributes that are functions become listeners.
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const swatch = (color) => html("span", { class: "swatch", style: `background: ${color}` });
