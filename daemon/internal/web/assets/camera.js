// Which part of the plane the map shows. A seed is drawn at (x, y) * scale + (left, top):
// one scale serves both axes, so distances keep their proportions.

const padding = 22; // pixels
const maxZoom = 1000;

function extent(values) {
  return [values.reduce((a, b) => Math.min(a, b), Infinity), values.reduce((a, b) => Math.max(a, b), -Infinity)];
}

export class Camera {
  #canvas;
  #bounds;
  #moved = null; // null follows the whole corpus as it grows

  constructor(canvas) {
    this.#canvas = canvas;
  }

  get moved() {
    return this.#moved !== null;
  }

  cover({ x, y }) {
    this.#bounds = [...extent(x), ...extent(y)];
  }

  reset() {
    this.#moved = null;
  }

  view() {
    if (this.#moved) return this.#moved;
    const [x0, x1, y0, y1] = this.#bounds;
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    const scale = Math.min((width - 2 * padding) / Math.max(x1 - x0, 1), (height - 2 * padding) / Math.max(y1 - y0, 1));
    return { scale, zoom: 1, left: (width - (x0 + x1) * scale) / 2, top: (height - (y0 + y1) * scale) / 2 };
  }

  pan(right, down) {
    const view = this.view();
    this.#moved = { ...view, left: view.left + right, top: view.top + down };
  }

  // zoom keeps the given place where it is. Zooming out ends at the whole corpus.
  zoom(factor, { x, y }) {
    const { scale, zoom, left, top } = this.view();
    if (zoom * factor < 1) {
      this.reset();
      return;
    }
    const by = Math.min(factor, maxZoom / zoom);
    this.#moved = { scale: scale * by, zoom: zoom * by, left: x + (left - x) * by, top: y + (top - y) * by };
  }
}
