/* Decodes an OpenEXR image with TinyEXR (libtinyexr-dev). */
#include "harness.h"

#define TINYEXR_USE_MINIZ 0
#define TINYEXR_IMPLEMENTATION
#include <tinyexr.h>

/* Huge pictures cost time and reach no more code than small ones. */
static bool small(int64_t length) { return length <= 64; }

static bool small(const EXRHeader &header) {
  const EXRBox2i &window = header.data_window;
  return small(llabs(int64_t{window.max_x} - window.min_x)) && small(llabs(int64_t{window.max_y} - window.min_y)) &&
         small(header.tile_size_x) && small(header.tile_size_y) && small(header.chunk_count);
}

static void run_one(const uint8_t *data, size_t size) {
  EXRVersion version;
  if (ParseEXRVersionFromMemory(&version, data, size) != TINYEXR_SUCCESS) return;
  EXRHeader header;
  InitEXRHeader(&header);
  if (ParseEXRHeaderFromMemory(&header, &version, data, size, nullptr) == TINYEXR_SUCCESS && small(header)) {
    EXRImage image;
    InitEXRImage(&image);
    if (LoadEXRImageFromMemory(&image, &header, data, size, nullptr) == TINYEXR_SUCCESS) FreeEXRImage(&image);
  }
  FreeEXRHeader(&header);
}
