// The corpus map: what it holds, and how it is drawn.

import { Camera } from "./camera.js";
import { drawDots } from "./dots.js";
import { listen } from "./gestures.js";
import { blend, channels, shade, unpack } from "./seeds.js";
import { byId, bytes, counted, fill, rough } from "./text.js";

const pointerReach = 14; // pixels
const rulerLength = 130; // pixels, at most

export class CorpusMap {
  #canvas = byId("map");
  #camera = new Camera(this.#canvas);
  #seeds;
  #shading;
  #chosen = null;
  #reaching = null; // the seeds that reach the chosen line
  #pointer = null; // the place that the tooltip is about
  #frame;

  // choose is called with a seed's number, and takeBack if that choice was not meant.
  constructor({ choose, takeBack }) {
    listen(this.#canvas, {
      pan: (right, down) => this.#move(() => this.#camera.pan(right, down)),
      zoom: (factor, place) => this.#move(() => this.#camera.zoom(factor, place)),
      reset: () => this.#move(() => this.#camera.reset()),
      point: (place) => this.#point(place),
      choose: (place, reach) => {
        const id = this.#seedAt(place, reach);
        if (id >= 0) choose(id);
        return id >= 0;
      },
      takeBack,
    });
    byId("colouring").onchange = () => this.#recolour();
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.#redraw();
    new ResizeObserver(() => this.#redraw()).observe(this.#canvas);
    this.clear("");
  }

  clear(note) {
    this.#camera.reset();
    this.#chosen = null;
    this.#pointer = null;
    this.show(new ArrayBuffer(4), 0);
    fill(byId("map-note"), note);
  }

  // show returns the number of seeds, which may be short of the campaign's total.
  show(buffer, total) {
    const seeds = unpack(buffer);
    this.#seeds = seeds;
    this.#camera.cover(seeds);
    byId("corpus").classList.toggle("empty", seeds.count === 0);
    fill(byId("map-note"), seeds.count ? "" : total ? "The distances are being computed…" : "No seeds yet");
    fill(byId("fidelity"), [
      seeds.count && seeds.count < total && `the first ${counted(seeds.count, "seed")}`,
      seeds.fidelity && `drawn and true distances correlate ${seeds.fidelity.toFixed(2)}`,
    ].filter(Boolean).join("; "));
    const crashing = seeds.crashes.filter(Boolean).length;
    byId("crash-key").hidden = crashing === 0;
    fill(byId("crashing"), `${counted(crashing, "seed")} led to crashes`);
    this.#point(this.#pointer);
    this.#recolour();
    return seeds.count;
  }

  // suggest returns a seed worth a first look: one being fuzzed, else the best, else -1.
  suggest() {
    const { leased, score, count } = this.#seeds;
    if (leased.includes(1) || count === 0) return leased.indexOf(1);
    return score.reduce((best, value, id) => (value > score[best] || Number.isNaN(score[best]) ? id : best), 0);
  }

  mark(seed) {
    this.#chosen = seed;
    this.#redraw();
  }

  // highlight fades all seeds but some, or with no arguments none.
  highlight(seeds, label = "") {
    this.#reaching = seeds ? new Set(seeds) : null;
    byId("reach-key").hidden = !seeds;
    fill(byId("reach-label"), label);
    this.#redraw();
  }

  #recolour() {
    this.#shading = shade(this.#seeds, byId("colouring").querySelector(":checked").value);
    const { blanks, least, most, blank } = this.#shading;
    for (const [id, text] of Object.entries({ least, most, blank })) fill(byId(id), text);
    byId("blank-key").hidden = blanks.length === 0;
    this.#redraw();
  }

  #move(change) {
    if (this.#seeds.count === 0) return;
    change();
    this.#point(null);
    this.#redraw();
  }

  // Of seeds in one place, one with a mark is meant; its panel lists the others.
  #seedAt(place, reach = pointerReach) {
    const { scale, left, top } = this.#camera.view();
    const { x, y, leased, crashes, count } = this.#seeds;
    let best = -1;
    let least = reach ** 2;
    for (let id = 0; id < count; id++) {
      const square = (x[id] * scale + left - place.x) ** 2 + (y[id] * scale + top - place.y) ** 2;
      if (square < least || (square === least && (leased[id] || crashes[id]))) [best, least] = [id, square];
    }
    return best;
  }

  #point(place) {
    this.#pointer = place;
    const id = place ? this.#seedAt(place) : -1;
    const tip = byId("tip");
    tip.hidden = id < 0;
    if (tip.hidden) {
      fill(tip);
      return;
    }
    const { score, picks, length, crashes } = this.#seeds;
    fill(tip, [
      Number.isNaN(score[id]) ? "not eligible" : `score ${rough(score[id])}`,
      counted(picks[id], "pick"),
      bytes(length[id]),
      crashes[id] && counted(crashes[id], "crash", "crashes"),
    ].filter(Boolean).join(" · "));
    tip.style.left = `${Math.min(place.x + pointerReach, this.#canvas.clientWidth - tip.offsetWidth)}px`;
    tip.style.top = `${place.y + pointerReach}px`;
  }

  #redraw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    const canvas = this.#canvas;
    const style = getComputedStyle(canvas);
    const colour = (name) => style.getPropertyValue(`--${name}`).trim();
    const stops = colour("ramp").split(" ");
    const { least, most, blanks, shades } = this.#shading;
    byId("ramp").style.background = least === most ? stops[stops.length >> 1] : `linear-gradient(to right, ${stops})`;
    canvas.classList.toggle("moved", this.#camera.moved);
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;

    const { x, y, count } = this.#seeds;
    const { scale, zoom, left, top } = this.#camera.view();
    if (count === 0 || !(scale > 0)) return;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const across = x.map((value) => value * scale + left);
    const down = y.map((value) => value * scale + top);
    const radius = Math.min(Math.max(100 / Math.sqrt(count), 0.8) * Math.sqrt(zoom), 4.5);
    let layers = [[channels(colour("blank")), blanks], ...blend(stops).map((rgb, i) => [rgb, shades[i]])];
    if (this.#reaching) {
      const all = Array.from({ length: count }, (_, id) => id);
      layers = [false, true].map((reaches) =>
        [channels(colour(reaches ? "accent" : "blank")), all.filter((id) => this.#reaching.has(id) === reaches)]);
    }
    drawDots(pen, layers, across, down, radius);
    this.#drawMarks(pen, colour, (id) => [across[id], down[id]], radius);

    const unit = 10 ** Math.floor(Math.log10(rulerLength / scale));
    const ruler = unit * [5, 2, 1].find((n) => n * unit * scale <= rulerLength);
    Object.assign(pen, { fillStyle: colour("quiet"), font: `11px ${style.fontFamily}` });
    pen.fillRect(0, canvas.clientHeight - 3, ruler * scale, 1.5);
    pen.fillText(`distance ${rough(ruler)}`, 0, canvas.clientHeight - 8);
  }

  // Each kind of mark has a shape or a size of its own, so none depends on its colour.
  #drawMarks(pen, colour, at, radius) {
    const { leased, crashes, count } = this.#seeds;
    const circle = (id, size) => {
      pen.beginPath();
      pen.arc(...at(id), size, 0, 2 * Math.PI);
    };
    const outline = (name) => {
      Object.assign(pen, { strokeStyle: colour("card"), lineWidth: 4.5 }).stroke();
      Object.assign(pen, { strokeStyle: colour(name), lineWidth: 2 }).stroke();
    };
    const arm = Math.max(radius, 3) + 1;
    pen.beginPath();
    crashes.forEach((crashed, id) => {
      if (!crashed || this.#reaching) return; // crosses would hide the seeds that reach the line
      const [x, y] = at(id);
      for (const side of [-arm, arm]) {
        pen.moveTo(x - arm, y - side);
        pen.lineTo(x + arm, y + side);
      }
    });
    outline("crashed");
    if (this.#chosen?.id < count) {
      Object.assign(pen, { strokeStyle: colour("text"), lineWidth: 0.75 });
      for (const { id } of this.#chosen.neighbours.filter(({ id }) => id < count)) {
        circle(id, radius + 0.5);
        pen.moveTo(...at(id));
        pen.lineTo(...at(this.#chosen.id));
        pen.stroke();
      }
      circle(this.#chosen.id, radius + 4);
      outline("text");
    }
    leased.forEach((open, id) => {
      if (!open) return;
      circle(id, radius + 8);
      outline("leased");
    });
  }
}
