// What the colours mean. Pressing classes shows them alone.
const LONGEST_CLASS = 61;
const LISTED_CLASSES = 60; // the others are found by name

class Legend {
  constructor(colouring, onchange) {
    Object.assign(this, { colouring, onchange, chosen: new Set(), node: el("div", { className: "legend" }) });
    if (colouring.classes) this.addClasses();
    if (colouring.range) this.addScale();
  }

  shows(value) {
    return !this.chosen.size || this.chosen.has(value);
  }

  addScale() {
    const { name, range: [low, high] } = this.colouring, bar = el("span", { className: "scale" });
    bar.style.background = `linear-gradient(to right, ${VIRIDIS.map((stop) => `rgb(${stop})`)})`;
    this.node.append(el("span", { className: "soft" }, name),
      el("div", { className: "key" }, el("span", {}, number(low)), bar, el("span", {}, number(high))));
  }

  addClasses() {
    const { classes } = this.colouring;
    this.entries = el("div", { className: "classes", role: "group", ariaLabel: "Classes. Press one to show it alone." });
    this.showAll = button("Show all", () => this.choose([]), { className: "link", hidden: true });
    this.search = el("input", { type: "search", ariaLabel: "Find a class", oninput: () => this.list() });
    this.search.placeholder = `Find one of ${count(classes.length)} classes`;
    this.node.append(...present([classes.length > LISTED_CLASSES && this.search, this.entries]));
    this.list();
  }

  list() {
    const wanted = this.search.value.trim().toLowerCase();
    const matching = this.colouring.classes.filter(([value]) => String(value).toLowerCase().includes(wanted));
    const largest = new Set(matching.toSorted((one, other) => other[1] - one[1]).slice(0, LISTED_CLASSES));
    const unlisted = matching.length - largest.size;
    this.buttons = new Map(matching.filter((entry) => largest.has(entry)).map(([value, size]) => [value, this.entry(value, size)]));
    fill(this.entries, [...this.buttons.values()],
      unlisted > 0 && el("span", { className: "soft" }, `and ${count(unlisted)} more`), this.showAll);
  }

  entry(value, size) {
    const others = () => [...this.chosen].filter((each) => each !== value);
    const toggle = () => this.choose(this.chosen.has(value) ? others() : [...others(), value]);
    const parts = [swatch(this.colouring.colour(value)), el("span", {}, shortened(String(value), LONGEST_CLASS)), el("small", {}, `(${count(size)})`)];
    return button(parts, toggle, { ariaPressed: this.chosen.has(value), title: value });
  }

  choose(values) {
    this.chosen = new Set(values);
    for (const [value, entry] of this.buttons) entry.ariaPressed = this.chosen.has(value);
    this.showAll.hidden = !values.length;
    this.onchange();
  }
}
