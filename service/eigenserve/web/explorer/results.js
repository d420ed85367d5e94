// The table of new rows, with its count, sorting and filters.
const [UNBROKEN_LETTERS, LISTED_LETTERS] = [12, 45]; // a longer name may wrap, and then loses its middle

class Results {
  // `onchoose(at)` hears which row is chosen, and `onfilter(positions)` which are listed.
  constructor(placed, { onchoose, onfilter }) {
    Object.assign(this, { placed, onchoose, onfilter, columns: placed.columns, chosen: null });
    this.order = [...placed.points.ids.keys()];
    this.lines = this.order.map((at) => this.line(at));
    this.heads = this.columns.map((column, at) => el("th", { scope: "col" }, button(column.name, () => this.sortBy(at))));
    this.body = el("tbody", { onkeydown: (event) => this.step(event) });

    const { size, source, outliers } = placed;
    fill($("results-title"), source.name ? `${counted(size, "row")} from ${source.name}` : counted(size, "pasted row"));
    fill($("outlier-count"), `Only outliers (${count(outliers)})`);
    fill($("lines"), el("table", { role: "grid", ariaLabel: "New rows" }, el("thead", {}, el("tr", {}, this.heads)), this.body));
    Object.assign($("filter"), { value: "", oninput: () => this.list() });
    Object.assign($("outliers-only"), { checked: false, onchange: () => this.list() });
    $("download").onclick = () => placed.download();
    showShift(placed);
    $("results").hidden = false;
    $("lines").scrollTo(0, 0);
    this.list();
  }

  line(at) {
    const cells = this.columns.map(({ values, text, long }) => {
      const flagged = values === this.placed.outlier && values[at], words = text(values[at]);
      const className = flagged ? "outlier" : long && words.length > UNBROKEN_LETTERS ? "long" : "";
      return el("td", { className, title: words }, long ? shortened(words, LISTED_LETTERS) : words);
    });
    return el("tr", { tabIndex: -1, ariaSelected: false, onclick: () => this.choose(at) }, cells);
  }

  list() {
    const { points, ownLabels, predicted, outlier, size } = this.placed, wanted = $("filter").value.trim().toLowerCase();
    const matches = (at) => present([points.ids[at], ownLabels?.[at], predicted?.[at]]).some((text) => String(text).toLowerCase().includes(wanted));
    this.listed = this.order.filter((at) => matches(at) && (outlier[at] || !$("outliers-only").checked));
    fill(this.body, this.listed.map((at) => this.lines[at]));
    fill($("shown-count"), this.listed.length < size && `${count(this.listed.length)} of ${count(size)} shown`);
    this.onfilter(this.listed);
    if (!this.listed.includes(this.chosen)) this.choose(this.listed[0] ?? null, false);
  }

  // Empty cells come last in either direction.
  sortBy(column) {
    const { values } = this.columns[column], direction = this.heads[column].ariaSort === "ascending" ? -1 : 1;
    const compare = (one, other) => (Number.isNaN(one - other) ? alphabetical(one, other) : one - other);
    this.heads.forEach((head) => { head.ariaSort = null; });
    this.heads[column].ariaSort = direction > 0 ? "ascending" : "descending";
    this.order.sort((a, b) => (values[a] === null) - (values[b] === null) || direction * compare(values[a], values[b]));
    this.list();
    $("lines").scrollTop = 0;
  }

  choose(at, follow = true) {
    if (this.chosen !== null) Object.assign(this.lines[this.chosen], { tabIndex: -1, ariaSelected: false });
    if (at !== null) Object.assign(this.lines[at], { tabIndex: 0, ariaSelected: true });
    this.chosen = at;
    this.onchoose(at, follow);
  }

  // Scrolls the table alone, so that the map stays under the finger that picked the row.
  reveal(at) {
    this.choose(at);
    $("lines").scrollTop = this.lines[at].offsetTop - $("lines").clientHeight / 2;
  }

  step(event) {
    const here = this.listed.indexOf(this.chosen);
    const next = this.listed[{ ArrowUp: here - 1, ArrowDown: here + 1, Home: 0, End: this.listed.length - 1 }[event.key]];
    if (next === undefined) return;
    event.preventDefault();
    this.choose(next);
    this.lines[next].focus();
  }
}

// No single row need be flagged when a whole file is in another unit.
function showShift({ shift }) {
  const warning = shift?.shifted && [
    el("b", {}, "As a whole, these rows differ from the training rows, so do not rely on their answers. "),
    shift.columns.length ? "Check these columns and their units:" : "They lie further from them than new rows usually do.",
    el("ul", { className: "traits" }, shift.columns.map((text) => el("li", {}, text))),
  ];
  fill($("shift"), warning || []);
  fill($("no-shift"), shift && !shift.shifted && "As a whole, these rows are like the training rows.");
}
