// Makes elements. Every text enters the page through these, as a text node and never as markup.

const byId = (id) => document.getElementById(id);

/** An attribute whose value is a function is a listener. Children that are null are left out. */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child !== null) element.append(child);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return furnish(document.createElementNS(byId("canvas").namespaceURI, tag), attributes, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  furnish(element, {}, children);
}

const note = (...children) => html("p", { class: "note" }, children);
const code = (text) => html("code", {}, text);
const link = (action, ...children) => html("button", { class: "link", click: action }, children);

function card(title, ...children) {
  return html("div", { class: "card" }, html("h2", {}, title), children);
}

function bar(share, kind = "") {
  const filled = html("i", { class: kind, style: { width: `${100 * share}%` } });
  return html("span", { class: "bar" }, filled);
}

/** Appends what `describe` makes of the items, a batch now and another whenever asked. */
function inBatches(list, items, describe, batch) {
  let shown = 0;
  const more = link(showMore);
  function showMore() {
    furnish(list, {}, items.slice(shown, (shown += batch)).map(describe));
    more.textContent = `Show more (${numberText(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
  }
  showMore();
  return more;
}

/** Columns are [heading, class], and `cellsOf` gives an item's cells. */
function table(columns, items, cellsOf, batch = 12) {
  const row = (tag, cells) =>
    html("tr", {}, cells.map((cell, i) => html(tag, { class: columns[i][1] ?? "" }, cell)));
  const body = html("tbody");
  const more = inBatches(body, items, (item) => row("td", cellsOf(item)), batch);
  const head = html("thead", {}, row("th", columns.map(([heading]) => heading)));
  return [html("table", {}, head, body), more];
}

const numberText = (number) => number.toLocaleString("en-US");
const countText = (count, noun) => `${numberText(count)} ${noun}${count === 1 ? "" : "s"}`;
const shareText = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(1)}%`;

function bytesText(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  const power = Math.min(4, Math.floor(Math.log2(bytes) / 10));
  return `${(bytes / 1024 ** power).toFixed(1)} ${" KMGT"[power]}iB`;
}

/** Cuts out the middle, since names differ most at their ends. */
function shortened(text, length) {
  const letters = Array.from(text);
  if (letters.length <= length) return text;
  const head = Math.floor(length / 3);
  return `${letters.slice(0, head).join("")}…${letters.slice(head + 1 - length).join("")}`;
}

const sum = (items, amountOf) => items.reduce((total, item) => total + amountOf(item), 0);
const largest = (items, amountOf) => items.reduce((most, each) => Math.max(most, amountOf(each)), 0);

/** Returns [key, total] pairs, the largest first. */
function totalsBy(items, keyOf, amountOf) {
  const totals = new Map();
  for (const item of items) {
    totals.set(keyOf(item), (totals.get(keyOf(item)) ?? 0) + amountOf(item));
  }
  return [...totals].sort((a, b) => b[1] - a[1]);
}
