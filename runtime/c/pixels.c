/* Reads a row of a picture in each of the forms that files and cameras give. */
#include "resizer.h"

#ifdef __ARM_NEON
#include <arm_neon.h>
#endif

enum { FRACTION_BITS = 16, ONE = 1 << FRACTION_BITS };

/* From Y, U and V to red, green and blue, in units of 1 / ONE. */
typedef struct {
  int32_t black;
  int32_t luma;
  int32_t red_v;
  int32_t green_u;
  int32_t green_v;
  int32_t blue_u;
} yuv_matrix;

static yuv_matrix matrix_of(const voxsmith_pixels* frame) {
  // The shares of the three in Y.
  const double red = frame->bt709 ? 0.2126 : 0.299;
  const double blue = frame->bt709 ? 0.0722 : 0.114;
  const double green = 1 - red - blue;
  const double chroma = 2.0 * ONE * (frame->full_range ? 1 : 255.0 / 224);
  return (yuv_matrix){.black = frame->full_range ? 0 : 16,
                      .luma = frame->full_range ? ONE : ONE * 255 / 219,
                      .red_v = (int32_t)(chroma * (1 - red)),
                      .green_u = (int32_t)(chroma * (1 - blue) * blue / green),
                      .green_v = (int32_t)(chroma * (1 - red) * red / green),
                      .blue_u = (int32_t)(chroma * (1 - blue))};
}

static uint8_t to_byte(int32_t scaled) {
  const int32_t rounded = scaled + ONE / 2;
  return rounded < 0 ? 0 : rounded >= 256 * ONE ? 255 : (uint8_t)(rounded >> FRACTION_BITS);
}

/* Two neighbours in a row share their U and V, and in NV12 so do two rows. */
static void read_yuv(const voxsmith_resizer* resizer, const voxsmith_pixels* frame, int64_t row,
                     const uint8_t* line, uint8_t* restrict bytes) {
  const yuv_matrix matrix = matrix_of(frame);
  const ptrdiff_t step = (ptrdiff_t)frame->column_step;
  const uint8_t* chroma =
      frame->kind == PIXELS_NV12 ? frame->chroma + row / 2 * frame->row_step : line + 1;
  for (int64_t index = 0; index < resizer->column_count; ++index) {
    const int32_t column = resizer->columns[index];
    const int32_t y = (line[column * step] - matrix.black) * matrix.luma;
    if (resizer->channels == 1) {
      *bytes++ = to_byte(y);
      continue;
    }
    const int32_t u = chroma[(column & ~1) * step] - 128;
    const int32_t v = chroma[(column | 1) * step] - 128;
    *bytes++ = to_byte(y + matrix.red_v * v);
    *bytes++ = to_byte(y - matrix.green_u * u - matrix.green_v * v);
    *bytes++ = to_byte(y + matrix.blue_u * u);
  }
}

static void read_colours(const voxsmith_resizer* resizer, const voxsmith_pixels* frame,
                         const uint8_t* line, uint8_t* restrict bytes) {
  const int red = frame->kind == PIXELS_RGB ? 0 : 2;
  const int blue = 2 - red;
  const ptrdiff_t step = (ptrdiff_t)frame->column_step;
  const int32_t* end = resizer->columns + resizer->column_count;
  if (resizer->channels == 1) {
    for (const int32_t* column = resizer->columns; column < end; ++column) {
      const uint8_t* pixel = line + *column * step;
      *bytes++ = to_byte(ONE * 299 / 1000 * pixel[red] + ONE * 587 / 1000 * pixel[1] +
                         ONE * 114 / 1000 * pixel[blue]);
    }
    return;
  }
  for (const int32_t* column = resizer->columns; column < end; ++column, bytes += 3) {
    const uint8_t* pixel = line + *column * step;
    bytes[0] = pixel[red];
    bytes[1] = pixel[1];
    bytes[2] = pixel[blue];
  }
}

static void add_bytes(const uint8_t* restrict bytes, size_t count, float weight,
                      float* restrict sums) {
  size_t index = 0;
#ifdef __ARM_NEON
  // A compiler for 32-bit ARM does not use NEON for floats unless it is told to.
  for (; index + 8 <= count; index += 8) {
    const uint16x8_t words = vmovl_u8(vld1_u8(bytes + index));
    const float32x4_t low = vcvtq_f32_u32(vmovl_u16(vget_low_u16(words)));
    const float32x4_t high = vcvtq_f32_u32(vmovl_u16(vget_high_u16(words)));
    float* at = sums + index;
    vst1q_f32(at, vaddq_f32(vld1q_f32(at), vmulq_n_f32(low, weight)));
    vst1q_f32(at + 4, vaddq_f32(vld1q_f32(at + 4), vmulq_n_f32(high, weight)));
  }
#endif
  for (; index < count; ++index) {
    sums[index] += (float)bytes[index] * weight;
  }
}

void voxsmith_add_row(voxsmith_resizer* resizer, const voxsmith_pixels* frame, int64_t row,
                      float weight) {
  const uint8_t* line = (const uint8_t*)frame->top_left + row * frame->row_step;
  const int32_t* columns = resizer->columns;
  const int64_t count = resizer->column_count;
  const int64_t step = frame->column_step;
  const uint8_t* bytes = resizer->bytes;
  const bool is_ready = step == resizer->channels && columns[count - 1] - columns[0] == count - 1 &&
                        frame->kind == (resizer->channels == 3 ? PIXELS_RGB : PIXELS_UINT8);
  if (is_ready) {
    bytes = line + columns[0] * step;
  } else if (frame->kind == PIXELS_RGB || frame->kind == PIXELS_BGR) {
    read_colours(resizer, frame, line, resizer->bytes);
  } else if (frame->kind == PIXELS_NV12 || frame->kind == PIXELS_YUYV) {
    read_yuv(resizer, frame, row, line, resizer->bytes);
  } else {
    for (int64_t index = 0; index < count; ++index) {
      const void* value = line + columns[index] * step;
      resizer->sums[index] += weight * (frame->kind == PIXELS_FLOAT32 ? *(const float*)value
                                        : frame->kind == PIXELS_INT16 ? *(const int16_t*)value
                                                                      : *(const uint8_t*)value);
    }
    return;
  }
  add_bytes(bytes, (size_t)(count * resizer->channels), weight, resizer->sums);
}
