// The panel of the chosen seed.

import { addressOf } from "./address.js";
import { placeLink } from "./source.js";
import { ago, byId, bytes, compact, counted, duration, element, fill, fillFacts, fillTable, rough, whole } from "./text.js";

// AFL's names have no spaces, so they break after their commas.
const breakable = (name) => name.split(/(?<=,)/).flatMap((part) => [part, element("wbr", {})]);

// nameList gives each fuzzer's name for a seed.
export const nameList = (names) => names.map(({ fuzzer, name }) => element("span", { class: "holding" },
  element("span", { class: "quiet" }, fuzzer ?? "came as"), " ", element("span", { class: "name" }, ...breakable(name))));

function picked(seed, now) {
  const earlier = seed.picks && `${counted(seed.picks, "time")}, last ${ago(seed.last_picked, now)}`;
  return [seed.leased && "now", earlier].filter(Boolean).join(", and ") || "never";
}

function yielded({ execs, finds, picks, seconds }) {
  if (!picks && !execs) return "-";
  return `${counted(finds, "find")} from ${compact(execs)} runs in ${seconds < 60 ? `${rough(seconds)} s` : duration(seconds)}`;
}

function ownEdges({ own_edges: count, own_places: places = [] }) {
  const links = places.flatMap((place, i) => [i ? ", " : ": ", placeLink(place, places[i - 1] ?? {})]);
  return element("span", {}, `${whole(count)} that its neighbours lack`, ...links);
}

export function showSeed(seed, now) {
  byId("seed-note").hidden = true;
  fill(byId("seed-names"), ...nameList(seed.names));
  fillFacts(byId("seed-facts"), [
    ["Score", element("b", {}, rough(seed.score))],
    ["Rank", `${whole(seed.rank)} of ${whole(seed.of)}${seed.eligible ? "" : ", not eligible"}`],
    ["Distance", `${rough(seed.mean_distance)} on average, ${whole(seed.max_distance)} at most`],
    ["Length", counted(seed.length, "byte")],
    ["Arrived", ago(seed.added, now)],
    ["Picked", picked(seed, now)],
    ["Yield", yielded(seed)],
    ["Crashes", seed.crashes ? element("b", { class: "bad" }, `${whole(seed.crashes)} came from it`) : "none"],
    ["Own edges", ownEdges(seed)],
    ["SHA-256", element("span", { class: "name" }, seed.digest)],
  ]);
  fillTable(byId("neighbours"), ["Nearest neighbours", "Length", "Distance"], seed.neighbours.map(({ name, digest, length, distance }) => [
    element("a", { class: "name", title: name, href: addressOf({ seed: digest }) }, name), bytes(length), whole(distance),
  ]));
}

// showSeedNote says why no seed is shown.
export function showSeedNote(note, tone) {
  Object.assign(byId("seed-note"), { hidden: !note, className: tone });
  fill(byId("seed-note"), note);
  for (const id of ["seed-names", "seed-facts", "neighbours"]) fill(byId(id));
}
