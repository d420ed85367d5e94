// A bar chart, as report/charts.py describes it. Its scale starts at 0 and ends on a round number.
const CHART = { width: 420, height: 220, left: 66, right: 412, top: 12, bottom: 174 };
const MOST_TICKS = 5;
const MOST_BAR_NAMES = 10;
const WIDEST_BAR = 64;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function roundTicks(highest) {
  const magnitude = 10 ** Math.floor(Math.log10(highest / MOST_TICKS));
  const step = magnitude * [1, 2, 5, 10].find((multiple) => multiple * magnitude * MOST_TICKS >= highest);
  return Array.from({ length: Math.ceil(highest / step) + 1 }, (_, at) => at * step);
}

function barChart({ title, caption, across, up, names, series, percent: isShare, top: fixedTop }) {
  const { width, height, left, right, top, bottom } = CHART, entries = Object.entries(series);
  const format = (value) => (isShare ? `${number(100 * value)}%` : number(value));
  const ticks = roundTicks(fixedTop ?? (Math.max(0, ...Object.values(series).flat()) || 1));
  const y = (value) => bottom - ((bottom - top) * Math.max(value, 0)) / ticks.at(-1);
  const text = (attributes, words) => shape("text", { "text-anchor": "middle", ...attributes }, words);
  const svg = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${up} by ${across}` },
    text({ class: "title", x: (left + right) / 2, y: height - 8 }, across),
    text({ class: "title", transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)` }, up));

  for (const tick of ticks) {
    svg.append(shape("line", { x1: left, x2: right, y1: y(tick), y2: y(tick), stroke: tick ? "#e6e9ee" : "#9aa3b2" }),
      text({ class: "tick", x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, format(tick)));
  }
  const step = (right - left) / names.length, bar = Math.min(0.8 * step, WIDEST_BAR) / entries.length;
  names.forEach((name, at) => {
    const middle = left + step * (at + 0.5);
    entries.forEach(([, values], which) => {
      const box = { x: middle + bar * (which - entries.length / 2), y: y(values[at]), width: bar, height: bottom - y(values[at]) };
      svg.append(shape("rect", { ...box, fill: PALETTE[which] }, shape("title", {}, `${name}: ${format(values[at])}`)));
    });
    if (at % Math.ceil(names.length / MOST_BAR_NAMES) === 0) svg.append(text({ x: middle, y: bottom + 16 }, name));
  });

  const key = entries.length > 1 && el("div", { className: "row soft" }, entries.map(([name], at) => el("span", {}, swatch(PALETTE[at]), name)));
  return el("section", { className: "card" }, el("div", { className: "row" }, el("h2", {}, title), key), svg,
    el("p", { className: "soft" }, withFlags(caption)));
}

// Sets a text's flags as code, which also keeps a line from breaking at their hyphens.
function withFlags(text) {
  return text.split(/(--[a-z][a-z-]{0,20})/).map((piece, at) => (at % 2 ? el("code", {}, piece) : piece));
}
