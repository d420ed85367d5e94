// The training rows, as dots.
const INK = "#18202e";
const SET_ASIDE = "#e6e9ee"; // the classes that the legend leaves out
const INKED_SHARE = 0.17; // of the canvas, if no dots overlapped
const [LEAST_RADIUS, MOST_RADIUS] = [0.6, 3.2];
const ROUND_FROM = 1.5; // device pixels of radius; a smaller dot looks the same square, which is faster

function dotRadius({ width, height, zoom }, total) {
  const radius = Math.sqrt((INKED_SHARE * width * height * zoom) / (Math.PI * total));
  return Math.min(Math.max(radius, LEAST_RADIUS), MOST_RADIUS);
}

function drawDots(pen, viewport, pair, positions, colourOf) {
  const radius = dotRadius(viewport, pair[0].length), round = radius * devicePixelRatio >= ROUND_FROM;
  for (const at of positions) {
    const place = viewport.pixel(pair, at);
    if (!viewport.contains(place)) continue;
    pen.fillStyle = colourOf(at);
    if (round) {
      pen.beginPath();
      pen.arc(...place, radius, 0, 2 * Math.PI);
      pen.fill();
    } else {
      pen.fillRect(place[0] - radius, place[1] - radius, 2 * radius, 2 * radius);
    }
  }
}
