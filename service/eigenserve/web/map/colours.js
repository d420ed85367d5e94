// The ways to colour rows. Each gives the value that it shows for any points, and that value's colour.

// Most are from Okabe and Ito's and Paul Tol's palettes, made for readers with colour blindness.
const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#a6b83a", "#882255", "#8a5a2b"];
const VIRIDIS = [[68, 1, 84], [65, 68, 135], [42, 120, 142], [34, 168, 132], [122, 209, 81], [240, 220, 30]];
const NO_VALUE = "#b4bbc7";
const GOLDEN_ANGLE = 137.508; // hues this far apart never repeat
const LIGHTNESSES = [0.74, 0.5, 0.62];

function classColour(position) {
  const hue = (position * GOLDEN_ANGLE) % 360;
  return PALETTE[position] ?? `oklch(${LIGHTNESSES[position % LIGHTNESSES.length]} 0.15 ${hue.toFixed(1)})`;
}

function scaleColour(share) {
  const position = Math.min(Math.max(share, 0), 1) * (VIRIDIS.length - 1);
  const [below, above] = [VIRIDIS[Math.floor(position)], VIRIDIS[Math.ceil(position)]];
  return `rgb(${below.map((channel, at) => Math.round(channel + (above[at] - channel) * (position % 1)))})`;
}

// `sizes` are [class, number of rows] pairs.
function classColouring(name, values, sizes) {
  const classes = sizes.toSorted(([one], [other]) => alphabetical(one, other));
  const colours = new Map(classes.map(([value], at) => [value, classColour(at)]));
  return { name, classes, values, colour: (value) => colours.get(value) ?? NO_VALUE };
}

function scaleColouring({ name, low, high }, values) {
  const colour = (value) => (typeof value !== "number" ? NO_VALUE : scaleColour((value - low) / (high - low || 1)));
  return { name, range: [low, high], values, colour };
}

// A `key` has a name, and either `classes` or a `low` and a `high`.
function keyedColouring(key, values) {
  return key.classes ? classColouring(key.name, values, key.classes) : scaleColouring(key, values);
}

// The first is the one that the map opens with.
function colouringsOf({ label, cluster_sizes: clusterSizes }) {
  return present([
    label && keyedColouring(label, (points) => points.labels),
    clusterSizes && { ...classColouring("Cluster", (points) => points.clusters, clusterSizes), ofClusters: true },
    { name: "Nothing", values: () => null, colour: () => PALETTE[0] },
  ]);
}
