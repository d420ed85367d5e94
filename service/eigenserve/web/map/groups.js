// A group of training rows, as wording/groups.py describes it. `name(id)` may make a typical row's id a link.
function groupLines({ labels, typical, columns }, label, name = String) {
  return [
    labels.length > 0 && el("p", {}, el("span", { className: "soft" }, `${label?.name ?? "Label"}: `), labels.join(", ")),
    columns.length > 0 && el("ul", { className: "traits" }, columns.map((text) => el("li", {}, text))),
    el("p", {}, el("span", { className: "soft" }, "Typical rows: "), typical.flatMap((id, at) => [at > 0 && ", ", name(id)])),
  ];
}
