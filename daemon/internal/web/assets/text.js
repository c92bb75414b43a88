// Figures as words, and words as elements. Names come from fuzzers and may hold
// anything, so every string enters the document here, as a text node.

export const byId = (id) => document.getElementById(id);

// A control character or a direction override could make one name pass for another.
const visible = (text) => text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (c) => `\\u${c.codePointAt(0).toString(16).padStart(4, "0")}`);

const nodes = (children) => children.map((child) => (child instanceof Node ? child : new Text(visible(String(child)))));

export function furnish(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...nodes(children));
  return made;
}

export const element = (tag, attributes, ...children) => furnish(document.createElement(tag), attributes, children);

// fill changes the present nodes in place to match the wanted ones, so a refresh takes
// neither the focus nor a selection nor a scrolled position.
export function fill(parent, ...children) {
  const wanted = nodes(children), present = [...parent.childNodes];
  wanted.forEach((node, i) => {
    if (present[i]) update(present[i], node);
    else parent.append(node);
  });
  present.slice(wanted.length).forEach((node) => node.remove());
}

function update(present, wanted) {
  if (present.isEqualNode(wanted)) return;
  if (present instanceof Text || present.nodeName !== wanted.nodeName) {
    present.replaceWith(wanted);
    return;
  }
  for (const name of present.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) present.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) present.setAttribute(name, value);
  fill(present, ...wanted.childNodes);
}

// Each cell carries its heading, for a narrow screen to show beside it.
export function fillTable(table, headings, rows) {
  const head = element("tr", {}, ...headings.map((heading) => element("th", { scope: "col" }, heading)));
  const row = (cells) => element("tr", {}, ...cells.map((cell, i) => element("td", { "data-heading": headings[i] }, cell)));
  table.hidden = rows.length === 0;
  fill(table, head, ...rows.map(row));
}

export function fillFacts(list, facts) {
  fill(list, ...facts.map(([term, ...values]) => element("div", {}, element("dt", {}, term), ...values.map((value) => element("dd", {}, value)))));
}

const formatter = (options) => new Intl.NumberFormat("en", options).format;
export const whole = formatter({ maximumFractionDigits: 0 });
export const rough = formatter({ maximumSignificantDigits: 3, maximumFractionDigits: 0, roundingPriority: "morePrecision" });
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = formatter({ style: "percent", minimumFractionDigits: 1 });
export const counted = (n, one, many = `${one}s`) => `${whole(n)} ${n === 1 ? one : many}`;
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => `${capitalized(text)}.`;
export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 3);
  return power === 0 ? `${whole(n)} B` : `${rough(n / 1024 ** power)} ${["KiB", "MiB", "GiB"][power - 1]}`;
}

export function duration(seconds) {
  const s = Math.max(Math.round(seconds), 0);
  const parts = [[Math.floor(s / 86400), "d"], [Math.floor(s / 3600) % 24, "h"], [Math.floor(s / 60) % 60, "m"], [s % 60, "s"]];
  const first = parts.findIndex(([n]) => n > 0);
  return first < 0 ? "0s" : parts.slice(first, first + 2).filter(([n]) => n > 0).map((part) => part.join("")).join(" ");
}

export const secondsSince = (then, now) => (Date.parse(now) - Date.parse(then)) / 1000;
export const ago = (then, now) => (then ? `${duration(secondsSince(then, now))} ago` : "never");
