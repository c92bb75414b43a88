// The seeds as the daemon packs them (see map.go), and their shades.

import { bytes, rough, whole } from "./text.js";

const fields = ["x", "y", "score", "picks", "length", "leased", "crashes"];
export const shadeCount = 24;

// unpack returns an array for each field.
export function unpack(buffer) {
  const floats = new Float32Array(buffer), count = (floats.length - 1) / fields.length;
  const seeds = { count, fidelity: floats[0] };
  fields.forEach((field, offset) => {
    const column = new Float32Array(count);
    for (let id = 0; id < count; id++) column[id] = floats[1 + id * fields.length + offset];
    seeds[field] = column;
  });
  return seeds;
}

// A value of NaN leaves a seed blank.
const colourings = {
  score: { values: (seeds) => seeds.score, label: rough, blank: "not eligible" },
  picks: { values: (seeds) => seeds.picks.map((picks) => picks || NaN), label: whole, blank: "never picked" },
  length: { values: (seeds) => seeds.length, label: bytes },
  arrival: { values: (seeds) => seeds.x.map((_, id) => id), label: (id) => (id ? "newest" : "oldest") },
};

// shade sorts the seeds into shades by quantile, as scores and lengths span decades.
export function shade(seeds, name) {
  const colouring = colourings[name], values = colouring.values(seeds);
  const sorted = values.filter((value) => !Number.isNaN(value)).sort();
  const bounds = Array.from({ length: shadeCount - 1 }, (_, i) => sorted[Math.floor(((i + 1) * sorted.length) / shadeCount)]);
  const shades = Array.from({ length: shadeCount }, () => []), blanks = [];
  values.forEach((value, id) => {
    if (Number.isNaN(value)) return blanks.push(id);
    let below = 0, reached = 0; // equal values take the middle of the shades that they span
    while (reached < bounds.length && bounds[reached] <= value) below += bounds[reached++] < value;
    shades[(below + reached) >> 1].push(id);
  });
  const [least, most] = [sorted[0], sorted.at(-1)].map((value) => (sorted.length ? colouring.label(value) : ""));
  return { shades, blanks, least, most, blank: colouring.blank ?? "" };
}

// channels reads #rrggbb.
export const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

// blend returns the channels of shadeCount colours along a list of #rrggbb stops.
export function blend(stops) {
  return Array.from({ length: shadeCount }, (_, i) => {
    const at = (i / (shadeCount - 1)) * (stops.length - 1), from = Math.min(Math.floor(at), stops.length - 2), to = channels(stops[from + 1]);
    return channels(stops[from]).map((value, k) => Math.round(value + (at - from) * (to[k] - value)));
  });
}
