// Counts over time.

import { compact, duration, fill, whole } from "./text.js";

const margin = { left: 38, top: 12, bottom: 18 };
const timeSteps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800];
const week = 604800;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * [1, 2, 3, 4, 5, 6, 8, 10].find((factor) => factor * power >= least);
}

// drawChart plots the given keys of the samples against the time since origin.
export function drawChart(svg, samples, keys, origin) {
  const readout = svg.parentNode.querySelector("output"), last = samples.at(-1);
  const { width, height } = svg.getBoundingClientRect(), floor = height - margin.bottom;
  if (samples.length < 2) {
    svg.onpointermove = svg.onpointerleave = null;
    fill(readout);
    fill(svg, shape("text", { x: "50%", y: "50%", "text-anchor": "middle" }, "No history yet"));
    return;
  }
  const start = samples[0].time, span = Math.max(last.time - start, 1);
  const countStep = roundStep(Math.max(...samples.flatMap((sample) => keys.map((key) => sample[key]))) / 3);
  const x = (time) => margin.left + ((time - start) / span) * (width - margin.left);
  const y = (count) => floor - (count / (3 * countStep)) * (floor - margin.top);

  const shapes = [0, 1, 2, 3].map((i) => i * countStep).flatMap((count) => [
    shape("line", { x1: margin.left, x2: width, y1: y(count), y2: y(count) }),
    shape("text", { x: margin.left - 6, y: y(count) + 4, "text-anchor": "end" }, compact(count)),
  ]);
  const timeStep = timeSteps.find((step) => span / step <= 5) ?? week * roundStep(span / week / 5);
  for (let age = Math.ceil((start - origin) / timeStep) * timeStep; x(origin + age) < width - 10; age += timeStep) {
    shapes.push(shape("text", { x: x(origin + age), y: height - 2, "text-anchor": "middle" }, duration(age)));
  }
  for (const key of keys.filter((key) => last[key] > 0)) {
    const points = samples.map((sample) => `${x(sample.time).toFixed(1)},${y(sample[key]).toFixed(1)}`).join(" ");
    shapes.push(shape("g", { class: key },
      shape("polygon", { class: "area", points: `${x(start)},${floor} ${points} ${x(last.time)},${floor}` }),
      shape("polyline", { class: "curve", points })));
  }

  const show = (sample, ...cursor) => {
    fill(readout, `${keys.map((key) => `${whole(sample[key])} ${key}`).join(", ")} at ${duration(sample.time - origin)}`);
    fill(svg, ...shapes, ...cursor);
  };
  svg.onpointerleave = () => show(last);
  svg.onpointermove = (event) => {
    const miss = (sample) => Math.abs(x(sample.time) - (event.clientX - svg.getBoundingClientRect().left));
    const sample = samples.reduce((best, next) => (miss(next) < miss(best) ? next : best));
    show(sample, shape("line", { class: "cursor", x1: x(sample.time), x2: x(sample.time), y1: margin.top, y2: floor }));
  };
  show(last);
}
