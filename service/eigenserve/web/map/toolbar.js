// The choices above the map: which axes, and which colours.
class Toolbar {
  constructor({ map, coordinates }, colourings, columns, { onplane, oncolour }) {
    const axes = coordinates.map((_, axis) => [axis, `dim_${axis}`]);
    const changePlane = () => {
      this.arrange();
      onplane();
    };
    this.colouring = colourings[0];
    this.show = menu("Show", present([map && [["map", "Map"]], [["coordinates", "Coordinates"]]]), changePlane);
    this.axes = [menu("Across", axes, changePlane), menu("Up", axes, changePlane)];
    this.axes[1].select.value = Math.min(1, axes.length - 1);
    this.colour = menu("Colour by", colourings.map(({ name }, at) => [at, name]), oncolour);
    if (columns.length) {
      this.colour.select.append(el("optgroup", { label: "Columns" }, columns.map(([at, name]) => el("option", { value: `column ${at}` }, name))));
    }
    this.show.label.hidden = !map;
    this.colour.label.hidden = colourings.length + columns.length === 1;
    this.node = el("div", { className: "row toolbar" }, [this.show, ...this.axes, this.colour].map(({ label }) => label));
    this.arrange();
  }

  get plane() {
    if (this.show.select.value === "map") return MAP_PLANE;
    return coordinatePlane(...this.axes.map(({ select }) => Number(select.value)));
  }

  arrange() {
    for (const { label } of this.axes) label.hidden = this.plane === MAP_PLANE;
  }
}
