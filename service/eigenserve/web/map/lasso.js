// Drawing round some dots: with Shift held, or after the button is pressed.
class Lasso {
  // `ondrawn(outline)` gets the pixels that the pointer went through.
  constructor(canvas, ondrawn) {
    Object.assign(this, { canvas, ondrawn, outline: null });
    this.button = button("Select", () => this.arm(!this.armed), { title: "Draw round some dots, or drag with Shift held" });
    this.arm(false);
  }

  arm(armed) {
    this.armed = this.button.ariaPressed = armed;
    this.canvas.classList.toggle("drawing", armed);
  }

  // Whether this press starts an outline.
  start(event, place) {
    this.outline = this.armed || event.shiftKey ? [place] : null;
    return this.outline !== null;
  }

  finish() {
    const { outline } = this;
    if (!outline) return;
    this.outline = null;
    this.arm(false);
    this.ondrawn(outline);
  }

  draw(pen) {
    if (!this.outline) return;
    pen.beginPath();
    for (const place of this.outline) pen.lineTo(...place);
    pen.closePath();
    Object.assign(pen, { fillStyle: "#2456c71a", strokeStyle: "#2456c7", lineWidth: 1.5 }).fill();
    pen.stroke();
  }
}

// A ray from a pixel inside crosses the outline an odd number of times.
function encloses(outline, [x, y]) {
  let inside = false;
  outline.forEach(([x1, y1], at) => {
    const [x0, y0] = outline.at(at - 1);
    if (y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0)) inside = !inside;
  });
  return inside;
}
