/* Decodes a lossy or lossless WebP image with libwebp (golang-github-bep-gowebp-dev).
 * The last byte, which in a seed follows the image, chooses how. */
#include "harness.h"

#include <src/dec/vp8_dec.h>
#include <src/dsp/dsp.h>
#include <src/dsp/lossless.h>
#include <src/webp/decode.h>

/* Huge pictures cost time and reach no more code than small ones. */
#define MAX_PIXELS (128 * 128)
#define PIECES 4

/* Bits of the last byte. The low four choose the colour space. */
enum { SCALE = 0x10, CROP = 0x20, ROUGH = 0x40, INCREMENTAL = 0x80 };

/* libwebp fills its tables of functions on first use. Done before the fork server
 * starts, that leaves the first input running like any other. */
__attribute__((constructor)) static void initialize(void) {
  VP8Delete(VP8New());
  VP8DspInit();
  VP8LDspInit();
  VP8FiltersInit();
  WebPInitAlphaProcessing();
  WebPInitConvertARGBToYUV();
  WebPInitSamplers();
  WebPInitUpsamplers();
  WebPInitYUV444Converters();
  WebPRescalerDspInit();
}

static void decode_in_pieces(const uint8_t *data, size_t size, WebPDecoderConfig *config) {
  WebPIDecoder *decoder = WebPIDecode(NULL, 0, config);
  if (!decoder) return;
  for (size_t piece = 0; piece < PIECES; piece++) {
    size_t start = size * piece / PIECES, end = size * (piece + 1) / PIECES;
    if (WebPIAppend(decoder, data + start, end - start) != VP8_STATUS_SUSPENDED) break;
  }
  WebPIDelete(decoder);
}

static void run_one(const uint8_t *data, size_t size) {
  WebPDecoderConfig config;
  if (!size || !WebPInitDecoderConfig(&config)) return;
  const uint8_t choice = data[--size];
  if (WebPGetFeatures(data, size, &config.input) != VP8_STATUS_OK) return;
  const int width = config.input.width, height = config.input.height;
  if ((int64_t)width * height > MAX_PIXELS) return;

  config.output.colorspace = (WEBP_CSP_MODE)((choice & 0x0f) % MODE_LAST);
  WebPDecoderOptions *options = &config.options;
  if (choice & SCALE) {
    options->use_scaling = 1;
    options->scaled_width = options->scaled_height = 12;
  }
  if (choice & CROP) {
    options->use_cropping = options->flip = 1;
    options->crop_left = width / 4;
    options->crop_top = height / 4;
    options->crop_width = (width + 1) / 2;
    options->crop_height = (height + 1) / 2;
  }
  if (choice & ROUGH) {
    options->no_fancy_upsampling = 1;
    options->dithering_strength = options->alpha_dithering_strength = 50;
  }
  if (choice & INCREMENTAL)
    decode_in_pieces(data, size, &config);
  else
    WebPDecode(data, size, &config);
  WebPFreeDecBuffer(&config.output);
}
