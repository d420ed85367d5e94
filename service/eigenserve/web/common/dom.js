// Building elements. Users' text enters a page only through `el`, as text nodes.
const $ = (id) => document.getElementById(id);

// Children that are null, undefined or false are left out.
function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...present(children));
  return node;
}

function fill(node, ...children) {
  node.replaceChildren(...present(children));
}

function present(children) {
  return children.flat().filter((child) => child !== null && child !== undefined && child !== false);
}

function button(text, onclick, properties = {}) {
  return el("button", { type: "button", onclick, ...properties }, text);
}

// `options` are [value, text] pairs.
function menu(name, options, onchange) {
  const select = el("select", { ariaLabel: name, onchange }, options.map(([value, text]) => el("option", { value }, text)));
  return { select, label: el("label", { className: "menu" }, el("span", {}, name), select) };
}

function table(head, rows) {
  const line = (tag, cells) => el("tr", {}, cells.map((cell) => el(tag, {}, cell)));
  return el("table", {}, head && el("thead", {}, line("th", head)), el("tbody", {}, rows.map((cells) => line("td", cells))));
}

function swatch(colour) {
  const dot = el("i", { className: "swatch" });
  dot.style.color = colour;
  return dot;
}
