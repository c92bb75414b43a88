// The corpus map: drawing, zooming and pointing.

import { drawDots } from "./dots.js";
import { blend, channels, shade, unpack } from "./seeds.js";
import { byId, bytes, counted, fill, rough } from "./text.js";

const padding = 22, reach = 14; // pixels

export class CorpusMap {
  #canvas = byId("map");
  #seeds; #shading; #bounds; #chosen; #frame;
  #camera = null; // null fits the whole corpus

  constructor(onChoose) {
    const canvas = this.#canvas;
    let dragged = 0;
    canvas.onpointerdown = (event) => { dragged = 0; canvas.setPointerCapture(event.pointerId); };
    canvas.onpointermove = (event) => {
      if (!event.buttons) return this.#point(event);
      if ((dragged += Math.hypot(event.movementX, event.movementY)) > 3) this.#move(1, event.movementX, event.movementY);
    };
    canvas.onpointerleave = () => { byId("tip").hidden = true; };
    canvas.onclick = (event) => {
      const id = this.#seedAt(event);
      if (id >= 0 && dragged <= 3) onChoose(id);
    };
    canvas.ondblclick = () => { this.#camera = null; this.#redraw(); };
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const factor = Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002));
      this.#move(factor, event.offsetX * (1 - factor), event.offsetY * (1 - factor));
    }, { passive: false });
    byId("colouring").onchange = () => this.#recolour();
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.#redraw();
    new ResizeObserver(() => this.#redraw()).observe(canvas);
    this.clear("");
  }

  clear(note) {
    this.#camera = this.#chosen = null;
    this.show(new ArrayBuffer(4));
    fill(byId("map-note"), note);
  }

  // show returns the number of seeds, which may be short of the campaign's total.
  show(buffer, total = 0) {
    const seeds = (this.#seeds = unpack(buffer));
    const extent = (values) => [values.reduce((a, b) => Math.min(a, b), Infinity), values.reduce((a, b) => Math.max(a, b), -Infinity)];
    this.#bounds = [...extent(seeds.x), ...extent(seeds.y)];
    fill(byId("map-note"), seeds.count ? "" : "No seeds yet");
    fill(byId("fidelity"), [
      seeds.count < total && `the first ${counted(seeds.count, "seed")}`,
      seeds.fidelity && `drawn and true distances correlate ${seeds.fidelity.toFixed(2)}`,
    ].filter(Boolean).join("; "));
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

  #recolour() {
    const { blanks, least, most, blank } = (this.#shading = shade(this.#seeds, byId("colouring").querySelector(":checked").value));
    for (const [id, text] of Object.entries({ least, most, blank })) fill(byId(id), text);
    byId("blank-key").hidden = blanks.length === 0;
    this.#redraw();
  }

  // A seed is drawn at (x, y) * scale + (left, top). One scale serves both axes.
  #view() {
    if (this.#camera) return this.#camera;
    const [x0, x1, y0, y1] = this.#bounds, { clientWidth: width, clientHeight: height } = this.#canvas;
    const scale = Math.min((width - 2 * padding) / Math.max(x1 - x0, 1), (height - 2 * padding) / Math.max(y1 - y0, 1));
    return { scale, zoom: 1, left: (width - (x0 + x1) * scale) / 2, top: (height - (y0 + y1) * scale) / 2 };
  }

  #move(factor, right, down) {
    const { scale, zoom, left, top } = this.#view();
    if (this.#seeds.count === 0 || zoom * factor > 1000) return;
    this.#camera = zoom * factor < 1 ? null : { scale: scale * factor, zoom: zoom * factor, left: left * factor + right, top: top * factor + down };
    byId("tip").hidden = true;
    this.#redraw();
  }

  // Of seeds in one place, the one with a ring is meant; its panel lists the others.
  #seedAt({ offsetX, offsetY }) {
    const { scale, left, top } = this.#view(), { x, y, leased, count } = this.#seeds;
    let best = -1, least = reach ** 2;
    for (let id = 0; id < count; id++) {
      const square = (x[id] * scale + left - offsetX) ** 2 + (y[id] * scale + top - offsetY) ** 2;
      if (square < least || (square === least && leased[id])) [best, least] = [id, square];
    }
    return best;
  }

  #point(event) {
    const id = this.#seedAt(event), tip = byId("tip"), { score, picks, length } = this.#seeds;
    if ((tip.hidden = id < 0)) return;
    fill(tip, `${Number.isNaN(score[id]) ? "not eligible" : `score ${rough(score[id])}`} · ${counted(picks[id], "pick")} · ${bytes(length[id])}`);
    tip.style.left = `${Math.min(event.offsetX + reach, this.#canvas.clientWidth - tip.offsetWidth)}px`;
    tip.style.top = `${event.offsetY + reach}px`;
  }

  #redraw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    const canvas = this.#canvas, { clientWidth: width, clientHeight: height } = canvas, pen = canvas.getContext("2d");
    const style = getComputedStyle(canvas), colour = (name) => style.getPropertyValue(`--${name}`).trim();
    const stops = colour("ramp").split(" "), { x, y, leased, count } = this.#seeds, { scale, zoom, left, top } = this.#view();
    const { least, most } = this.#shading;
    byId("ramp").style.background = least === most ? stops[stops.length >> 1] : `linear-gradient(to right, ${stops})`;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    if (count === 0 || !(scale > 0)) return;
    pen.scale(devicePixelRatio, devicePixelRatio);

    const across = x.map((value) => value * scale + left), down = y.map((value) => value * scale + top);
    const at = (id) => [across[id], down[id]];
    const circle = (id, radius) => { pen.beginPath(); pen.arc(...at(id), radius, 0, 2 * Math.PI); };
    const radius = Math.min(Math.max(100 / Math.sqrt(count), 0.8) * Math.sqrt(zoom), 4.5), { blanks, shades } = this.#shading;
    drawDots(pen, [[channels(colour("blank")), blanks], ...blend(stops).map((rgb, i) => [rgb, shades[i]])], across, down, radius);

    const ring = (id, size, name) => {
      circle(id, size);
      Object.assign(pen, { strokeStyle: colour("card"), lineWidth: 4.5 }).stroke();
      Object.assign(pen, { strokeStyle: colour(name), lineWidth: 2 }).stroke();
    };
    if (this.#chosen?.id < count) {
      Object.assign(pen, { strokeStyle: colour("text"), lineWidth: 0.75 });
      for (const { id } of this.#chosen.neighbours.filter(({ id }) => id < count)) {
        circle(id, radius + 0.5);
        pen.moveTo(...at(id));
        pen.lineTo(...at(this.#chosen.id));
        pen.stroke();
      }
      ring(this.#chosen.id, radius + 4, "text");
    }
    leased.forEach((flag, id) => flag && ring(id, radius + 8, "leased"));

    const bits = 10 ** Math.floor(Math.log10(130 / scale)), ruler = bits * [5, 2, 1].find((n) => n * bits * scale <= 130);
    Object.assign(pen, { fillStyle: colour("quiet"), font: `11px ${style.fontFamily}` });
    pen.fillRect(0, height - 3, ruler * scale, 1.5);
    pen.fillText(`distance ${rough(ruler)}`, 0, height - 8);
  }
}
