// The training rows, as dots.
const INK = "#18202e";
const SET_ASIDE = "#e6e9ee"; // the classes that the legend leaves out
const INKED_SHARE = 0.17; // of the canvas, if no dots overlapped
const [LEAST_RADIUS, MOST_RADIUS] = [0.6, 3.2];
const ROUND_FROM = 1.5; // device pixels of radius; a smaller dot looks the same square, which is faster
const LONELY_GRID = 64; // cells along each axis

function dotRadius({ width, height, zoom }, total) {
  const radius = Math.sqrt((INKED_SHARE * width * height * zoom) / (Math.PI * total));
  return Math.min(Math.max(radius, LEAST_RADIUS), MOST_RADIUS);
}

// Whether each dot has only its own cell's rows for company. A small, far group would otherwise be a speck.
function lonelyDots(pair) {
  const side = LONELY_GRID + 3; // with an empty border
  const [columns, rows] = pair.map((values) => {
    const { low, high } = extent([values]);
    return Array.from(values, (value) => 1 + Math.floor((LONELY_GRID * (value - low)) / (high - low || 1)));
  });
  const cells = columns.map((column, at) => column * side + rows[at]), used = new Set(cells);
  const around = [1, side - 1, side, side + 1].flatMap((step) => [step, -step]);
  return cells.map((cell) => !around.some((step) => used.has(cell + step)));
}

function drawDots(pen, viewport, pair, positions, lonely, colourOf) {
  const usual = dotRadius(viewport, pair[0].length);
  for (const at of positions) {
    const place = viewport.pixel(pair, at), radius = lonely[at] ? MOST_RADIUS : usual;
    if (!viewport.contains(place)) continue;
    pen.fillStyle = colourOf(at);
    if (radius * devicePixelRatio >= ROUND_FROM) {
      pen.beginPath();
      pen.arc(...place, radius, 0, 2 * Math.PI);
      pen.fill();
    } else {
      pen.fillRect(place[0] - radius, place[1] - radius, 2 * radius, 2 * radius);
    }
  }
}
