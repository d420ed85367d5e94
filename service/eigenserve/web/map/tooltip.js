// The card that names the dot under the pointer or the finger.
const TOOLTIP_GAP = 14;

class Tooltip {
  constructor() {
    this.ring = el("div", { className: "ring" });
    this.card = el("div", { className: "tooltip", role: "status" });
    this.node = el("div", { hidden: true }, this.ring, this.card);
  }

  show([x, y], { title, lines }, { width, height }) {
    fill(this.card, el("b", {}, title), present(lines).map((line) => el("div", {}, line)));
    this.node.hidden = false;
    const { offsetWidth, offsetHeight } = this.card;
    const left = Math.max(0, Math.min(x + TOOLTIP_GAP, width - offsetWidth));
    const top = y + TOOLTIP_GAP + offsetHeight < height ? y + TOOLTIP_GAP : y - TOOLTIP_GAP - offsetHeight;
    Object.assign(this.ring.style, { left: `${x}px`, top: `${y}px` });
    Object.assign(this.card.style, { left: `${left}px`, top: `${top}px` });
  }

  hide() {
    this.node.hidden = true;
  }
}
