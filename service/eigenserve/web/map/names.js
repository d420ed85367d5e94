// Names written on the map, so that colour is never the only clue to a class.
const NAMED_CLASSES = 40;
const LONGEST_NAME = 22;
const NAME_HEIGHT = 18;
const ANCHOR_ROWS = 150; // of a class, among which its thickest place is sought
const ANCHOR_RANK = 0.4; // thickness is judged by the distance to this share of those
const LEAST_LOCAL_SHARE = 0.2; // of the dots within that distance must be of the class

// For each of the largest classes, largest first: a row in its thickest part. Its mean may lie among other classes.
// A class that is scattered among the others has no place of its own, and gets no name.
function anchorsOf(values, [xs, ys], positions) {
  const apart = (one, other) => Math.hypot(xs[one] - xs[other], ys[one] - ys[other]);
  const members = Map.groupBy(positions.filter((at) => values[at] !== null), (at) => values[at]);
  return [...members].sort((one, other) => other[1].length - one[1].length).slice(0, NAMED_CLASSES).flatMap(([value, rows]) => {
    const some = rows.slice(0, ANCHOR_ROWS);
    const reaches = some.map((at) => {
      const distances = Float64Array.from(some, (other) => apart(at, other)).sort();
      return distances[Math.floor(ANCHOR_RANK * some.length)];
    });
    const reach = Math.min(...reaches), at = some[reaches.indexOf(reach)];
    const around = positions.filter((other) => apart(at, other) <= reach);
    const share = around.filter((other) => values[other] === value).length / around.length;
    return share >= LEAST_LOCAL_SHARE ? [{ text: String(value), at }] : [];
  });
}

// Each name goes on its place, or a little above or below. One that would still cover something is left out.
// `taken` are boxes to keep clear: each is one name high, around (x, y), and reaches `half` to either side.
function drawNames(pen, viewport, names, taken) {
  for (const { text, place } of names.filter(({ place }) => viewport.contains(place))) {
    const half = nameWidth(pen, text) / 2, x = Math.min(Math.max(place[0], half), viewport.width - half);
    const isFree = (y) => taken.every((box) => Math.abs(box.x - x) > box.half + half || Math.abs(box.y - y) >= NAME_HEIGHT);
    const y = [0, -1, 1, -2, 2, -3, 3].map((lines) => place[1] + lines * NAME_HEIGHT).find(isFree);
    if (y === undefined) continue;
    taken.push({ x, y, half });
    drawName(pen, text, x, y, INK, "#ffffffd9");
  }
}

function nameWidth(pen, text) {
  return pen.measureText(shortened(text, LONGEST_NAME)).width + NAME_HEIGHT / 2;
}

function drawName(pen, text, x, y, ink, ground) {
  const width = nameWidth(pen, text);
  pen.beginPath();
  pen.roundRect(x - width / 2, y - NAME_HEIGHT / 2, width, NAME_HEIGHT, NAME_HEIGHT / 4);
  pen.fillStyle = ground;
  pen.fill();
  Object.assign(pen, { fillStyle: ink, textAlign: "center", textBaseline: "middle" });
  pen.fillText(shortened(text, LONGEST_NAME), x, y + 1);
}
