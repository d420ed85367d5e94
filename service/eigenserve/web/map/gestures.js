// Mouse, touch and keyboard on the map. A bare wheel and a single finger are left to scroll the page.
const ZOOM_STEP = 1.6;
const KEY_PIXELS = 40;
const WHEEL_PIXELS = 100; // a notch of the wheel, which zooms by one step
const MOUSE_REACH = 9; // pixels from a dot within which it is picked
const FINGER_REACH = 22;
const DRAG_PIXELS = 4; // a press that moves further is no click

function placeOn(canvas, { clientX, clientY }) {
  const box = canvas.getBoundingClientRect();
  return [clientX - box.left, clientY - box.top];
}

function listenToPointer(canvas, map) {
  let last = null, travelled = 0, reach = MOUSE_REACH;
  canvas.addEventListener("pointerdown", (event) => {
    [travelled, reach] = [0, event.pointerType === "touch" ? FINGER_REACH : MOUSE_REACH];
    if (event.button !== 0 || !(map.lasso?.start(event, placeOn(canvas, event)) || event.pointerType !== "touch")) return;
    last = placeOn(canvas, event);
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const place = placeOn(canvas, event);
    if (map.lasso?.outline) {
      travelled = Infinity;
      map.lasso.outline.push(place);
      return map.draw();
    }
    if (event.pointerType === "touch") return;
    if (!last) return map.pointAt(place, MOUSE_REACH);
    const [across, up] = [place[0] - last[0], place[1] - last[1]];
    [last, travelled] = [place, travelled + Math.hypot(across, up)];
    map.move(across, up);
  });
  canvas.addEventListener("lostpointercapture", () => {
    last = null;
    map.lasso?.finish();
  });
  canvas.addEventListener("pointerleave", (event) => event.pointerType !== "touch" && map.tooltip.hide());
  canvas.addEventListener("click", (event) => travelled < DRAG_PIXELS && map.pick(placeOn(canvas, event), reach));
  canvas.addEventListener("dblclick", (event) => map.zoom(ZOOM_STEP, ...placeOn(canvas, event)));
  // A pinch on a trackpad arrives as the wheel with Ctrl.
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const notches = Math.min(Math.max(event.deltaY / WHEEL_PIXELS, -1), 1);
    map.zoom(ZOOM_STEP ** -notches, ...placeOn(canvas, event));
  }, { passive: false });
}

function listenToFingers(canvas, map) {
  let last = null;
  const pinch = (event) => {
    if (event.targetTouches.length !== 2) return;
    if (event.cancelable) event.preventDefault();
    const [[x0, y0], [x1, y1]] = [...event.targetTouches].map((touch) => placeOn(canvas, touch));
    const now = { x: (x0 + x1) / 2, y: (y0 + y1) / 2, apart: Math.hypot(x1 - x0, y1 - y0) || 1 };
    if (last && event.type === "touchmove") {
      map.move(now.x - last.x, now.y - last.y);
      map.zoom(now.apart / last.apart, now.x, now.y);
    }
    last = now;
  };
  for (const type of ["touchstart", "touchmove", "touchend"]) canvas.addEventListener(type, pinch, { passive: false });
}

function listenToKeys(canvas, map) {
  const actions = {
    ArrowLeft: () => map.move(KEY_PIXELS, 0),
    ArrowRight: () => map.move(-KEY_PIXELS, 0),
    ArrowUp: () => map.move(0, KEY_PIXELS),
    ArrowDown: () => map.move(0, -KEY_PIXELS),
    "+": () => map.zoom(ZOOM_STEP),
    "=": () => map.zoom(ZOOM_STEP),
    "-": () => map.zoom(1 / ZOOM_STEP),
    0: () => map.fit(),
    Enter: () => map.pick([canvas.clientWidth / 2, canvas.clientHeight / 2], Infinity),
    Escape: () => map.tooltip.hide(),
  };
  canvas.addEventListener("keydown", (event) => {
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  });
}
