// Turns the mouse, fingers, keys and buttons into what the map can do. Places are {x, y}
// in the canvas.

import { byId } from "./text.js";

const dragSlack = 4; // pixels that a click may move
const doubleClickPause = 250; // ms
const keyStep = 40; // pixels
const zoomStep = 1.4;

// listen takes the map's actions: pan(right, down), zoom(factor, place), reset(),
// point(place or null), choose(place, reach) and takeBack().
export function listen(canvas, actions) {
  const placeOf = (event) => {
    const { left, top } = canvas.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  };
  const dragged = followPointers(canvas, placeOf, actions);
  followClicks(canvas, placeOf, dragged, actions);
  followKeys(canvas, actions);
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    actions.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), placeOf(event));
  }, { passive: false });
}

const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

// One pointer drags and two pinch. The result tells whether the last press moved.
function followPointers(canvas, placeOf, actions) {
  const pressed = new Map();
  let travelled = 0;
  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    travelled = pressed.size === 0 ? 0 : Infinity;
    pressed.set(event.pointerId, placeOf(event));
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const from = pressed.get(event.pointerId), to = placeOf(event);
    if (!from) {
      actions.point(to);
      return;
    }
    pressed.set(event.pointerId, to);
    travelled += distance(from, to);
    if (travelled <= dragSlack) return;
    const other = [...pressed.values()].find((place) => place !== to);
    actions.pan((to.x - from.x) / pressed.size, (to.y - from.y) / pressed.size);
    if (other) actions.zoom(distance(to, other) / Math.max(distance(from, other), 1), { x: (to.x + other.x) / 2, y: (to.y + other.y) / 2 });
  };
  canvas.onpointerup = (event) => pressed.delete(event.pointerId);
  canvas.onpointercancel = canvas.onpointerup;
  canvas.onpointerleave = () => actions.point(null);
  return () => travelled > dragSlack;
}

// A double click resets the map, and must not also choose a seed. So a click waits a
// moment, and is taken back if its second comes later than that.
function followClicks(canvas, placeOf, dragged, actions) {
  let timer;
  let chose = false;
  canvas.onclick = (event) => {
    clearTimeout(timer);
    if (event.detail > 1) return;
    chose = false;
    if (dragged()) return;
    const place = placeOf(event);
    timer = setTimeout(() => {
      chose = actions.choose(place);
    }, doubleClickPause);
  };
  canvas.ondblclick = () => {
    clearTimeout(timer);
    if (chose) actions.takeBack();
    actions.reset();
  };
}

function followKeys(canvas, actions) {
  const centre = () => ({ x: canvas.clientWidth / 2, y: canvas.clientHeight / 2 });
  const zoomIn = () => actions.zoom(zoomStep, centre());
  const zoomOut = () => actions.zoom(1 / zoomStep, centre());
  const keys = {
    "ArrowLeft": () => actions.pan(keyStep, 0),
    "ArrowRight": () => actions.pan(-keyStep, 0),
    "ArrowUp": () => actions.pan(0, keyStep),
    "ArrowDown": () => actions.pan(0, -keyStep),
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
    "0": actions.reset,
    "Home": actions.reset,
    "Escape": actions.reset,
    "Enter": () => actions.choose(centre(), Infinity),
  };
  canvas.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, event.key)) return; // those are the browser's
    event.preventDefault();
    keys[event.key]();
  };
  byId("zoom-in").onclick = zoomIn;
  byId("zoom-out").onclick = zoomOut;
  byId("reset").onclick = actions.reset;
}
