// Rows as web/sample.py describes them, and the pairs of axes that they can be drawn on.
function floats(base64) {
  return new Float32Array(Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0)).buffer);
}

function decodedPoints(points) {
  return { ...points, map: points.map?.map(floats), coordinates: points.coordinates.map(floats) };
}

// A plane gives the across and up values of any points. Only on the map do both have one unit.
const MAP_PLANE = { of: (points) => points.map, names: null };

function coordinatePlane(across, up) {
  return { of: ({ coordinates }) => [coordinates[across], coordinates[up]], names: [`dim_${across}`, `dim_${up}`] };
}

function extent(lists) {
  let [low, high] = [Infinity, -Infinity];
  for (const values of lists) {
    for (const value of values) if (!Number.isNaN(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return { low, high };
}
