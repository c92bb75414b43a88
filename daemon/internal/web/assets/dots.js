// Draws many dots. Each layer is a colour, as [r, g, b], and the seeds that have it;
// later layers lie on top. across and down give each seed's place in CSS pixels.

const manyDots = 4000; // more than the canvas draws smoothly one call at a time

export function drawDots(pen, layers, across, down, radius) {
  const { clientWidth: width, clientHeight: height } = pen.canvas;
  const inside = (id) => across[id] >= 0 && down[id] >= 0 && across[id] < width && down[id] < height;
  const visible = layers.map(([colour, ids]) => [colour, ids.filter(inside)]);
  const count = visible.reduce((sum, [, ids]) => sum + ids.length, 0);
  (count > manyDots ? stamp : trace)(pen, visible, across, down, radius);
}

function trace(pen, layers, across, down, radius) {
  for (const [colour, ids] of layers) {
    pen.fillStyle = `rgba(${colour}, 0.85)`;
    for (const id of ids) {
      pen.beginPath();
      pen.arc(across[id], down[id], radius, 0, 2 * Math.PI);
      pen.fill();
    }
  }
}

// stamp writes the pixels itself, which is rougher and far quicker. The image has a
// margin, so a dot at the edge needs no clipping.
function stamp(pen, layers, across, down, radius) {
  const ratio = devicePixelRatio, size = Math.max(Math.round(2 * radius * ratio), 2), middle = (size - 1) / 2;
  const image = new ImageData(pen.canvas.width + size, pen.canvas.height + size), pixels = new Uint32Array(image.data.buffer);
  const stride = image.width, disc = [];
  for (let y = 0; y < size; y++) {
    for (let x = 0; x < size; x++) if (Math.hypot(x - middle, y - middle) <= size / 2) disc.push(y * stride + x);
  }
  for (const [colour, ids] of layers) {
    const [pixel] = new Uint32Array(Uint8Array.of(...colour, 255).buffer);
    for (const id of ids) {
      const corner = Math.floor(down[id] * ratio) * stride + Math.floor(across[id] * ratio);
      for (const offset of disc) pixels[corner + offset] = pixel;
    }
  }
  pen.putImageData(image, -(size >> 1), -(size >> 1));
}
