// Counts over time.

import { byId, compact, counted, duration, fill, furnish } from "./text.js";

const margin = { left: 38, top: 12, bottom: 18 };
const timeSteps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800];
const week = 604800;

const shape = (tag, attributes, ...children) => furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * [1, 2, 3, 4, 5, 6, 8, 10].find((factor) => factor * power >= least);
}

// stretches cuts the samples at each pause.
function stretches(samples) {
  const starts = samples.flatMap((sample, i) => (i === 0 || sample.resumed ? [i] : []));
  return starts.map((start, i) => samples.slice(start, starts[i + 1]));
}

// Chart plots some keys of the samples against the time since the campaign began.
export class Chart {
  #keys;
  #svg;
  #readout;
  #samples = [];
  #origin = 0;
  #held = null; // the sample that the visitor is reading; it outlasts a refresh

  // The first key is also the id of the chart's element.
  constructor(keys) {
    const svg = byId(keys[0]);
    this.#keys = keys;
    this.#svg = svg;
    this.#readout = svg.parentNode.querySelector("output");
    svg.onpointermove = (event) => this.#hold(this.#nearest(event.clientX - svg.getBoundingClientRect().left));
    svg.onpointerdown = svg.onpointermove;
    svg.onpointerleave = ({ pointerType }) => {
      if (pointerType !== "touch") this.#hold(null); // a finger must lift before the chart can be read
    };
    svg.onkeydown = (event) => this.#step(event);
    svg.onblur = () => this.#hold(null);
    new ResizeObserver(() => this.#draw()).observe(svg.parentNode);
  }

  forget() {
    this.#held = null;
    this.show([], 0);
  }

  show(samples, origin) {
    this.#samples = samples;
    this.#origin = origin;
    this.#draw();
  }

  #hold(sample) {
    this.#held = sample;
    this.#readout.ariaLive = sample ? "polite" : "off"; // a screen reader should not read out each refresh
    this.#draw();
  }

  #nearest(across) {
    if (this.#samples.length < 2) return null;
    const { x } = this.#scales();
    const miss = (sample) => Math.abs(x(sample.time) - across);
    return this.#samples.reduce((best, next) => (miss(next) < miss(best) ? next : best));
  }

  #step(event) {
    const samples = this.#samples;
    const from = this.#held ?? samples.at(-1);
    const moves = {
      ArrowLeft: () => samples.findLast(({ time }) => time < from.time) ?? from,
      ArrowRight: () => samples.find(({ time }) => time > from.time) ?? null,
      Home: () => samples[0],
      End: () => null,
    };
    if (!from || event.altKey || !Object.hasOwn(moves, event.key)) return;
    event.preventDefault();
    this.#hold(moves[event.key]());
  }

  #scales() {
    const samples = this.#samples;
    const { width, height } = this.#svg.getBoundingClientRect();
    const floor = height - margin.bottom;
    const start = samples[0].time;
    const span = Math.max(samples.at(-1).time - start, 1);
    const countStep = roundStep(Math.max(...samples.flatMap((sample) => this.#keys.map((key) => sample[key]))) / 3);
    return {
      width, height, floor, start, span, countStep,
      x: (time) => margin.left + ((time - start) / span) * (width - margin.left),
      y: (count) => floor - (count / (3 * countStep)) * (floor - margin.top),
    };
  }

  #axes({ width, height, start, span, countStep, x, y }) {
    const shapes = [0, 1, 2, 3].map((i) => i * countStep).flatMap((count) => [
      shape("line", { x1: margin.left, x2: width, y1: y(count), y2: y(count) }),
      shape("text", { x: margin.left - 6, y: y(count) + 4, "text-anchor": "end" }, compact(count)),
    ]);
    const timeStep = timeSteps.find((step) => span / step <= 5) ?? week * roundStep(span / week / 5);
    for (let age = Math.ceil((start - this.#origin) / timeStep) * timeStep; x(this.#origin + age) < width - 10; age += timeStep) {
      shapes.push(shape("text", { x: x(this.#origin + age), y: height - 2, "text-anchor": "middle" }, duration(age)));
    }
    return shapes;
  }

  #draw() {
    const samples = this.#samples;
    if (samples.length < 2 || this.#svg.getBoundingClientRect().width <= margin.left) {
      fill(this.#readout);
      fill(this.#svg, shape("text", { x: "50%", y: "50%", "text-anchor": "middle" }, "No history yet"));
      return;
    }
    const scales = this.#scales();
    const { x, y, floor } = scales;
    const last = samples.at(-1);
    const curves = this.#keys.filter((key) => last[key] > 0).map((key) => {
      return shape("g", { class: key }, ...stretches(samples).flatMap((stretch) => {
        const points = stretch.map((sample) => `${x(sample.time).toFixed(1)},${y(sample[key]).toFixed(1)}`).join(" ");
        return [
          shape("polygon", { class: "area", points: `${x(stretch[0].time)},${floor} ${points} ${x(stretch.at(-1).time)},${floor}` }),
          shape("polyline", { class: "curve", points }),
        ];
      }));
    });
    const read = this.#held ?? last;
    const cursor = this.#held ? [shape("line", { class: "cursor", x1: x(read.time), x2: x(read.time), y1: margin.top, y2: floor })] : [];
    fill(this.#svg, ...this.#axes(scales), ...curves, ...cursor);
    fill(this.#readout, `${this.#keys.map((key) => counted(read[key], key.replace(/(?<=sh)es$|s$/, ""), key)).join(", ")} at ${duration(read.time - this.#origin)}`);
  }
}
