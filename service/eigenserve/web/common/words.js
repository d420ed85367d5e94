// Numbers and names as people read them.
const NOTHING = "–";
const alphabetical = new Intl.Collator("en", { numeric: true }).compare;

const count = (n) => n.toLocaleString("en-US");
const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

function percent(share, decimals = 1) {
  if (share === null) return NOTHING;
  return share > 10 ? "over 1,000%" : `${(100 * share).toFixed(decimals)}%`;
}

// Four significant digits, but never fewer than the whole part has.
function number(value) {
  if (value === null || Number.isNaN(value)) return NOTHING;
  const size = Math.abs(value);
  if (size >= 1e9 || (size && size < 1e-4)) return value.toExponential(2);
  return value.toLocaleString("en-US", size >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });
}

// A label is text for a class, and a number for a measurement.
const labelText = (label) => (typeof label === "string" ? label : number(label));
const rowName = (id) => (typeof id === "number" ? `Row ${id}` : id);

// A row's own value, with all its digits and no separator, since it may be a year or a code.
const exactText = (value) => (typeof value === "number" ? String(Number(value.toPrecision(7))) : value ?? NOTHING);

// The middle goes, since long names often differ only at their ends.
function shortened(text, longest) {
  const letters = [...text], kept = Math.floor((longest - 1) / 2);
  return letters.length > longest ? `${letters.slice(0, kept).join("")}…${letters.slice(-kept).join("")}` : text;
}
