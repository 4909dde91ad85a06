/* Which axis of an array is which. */
#include <string.h>

#include "sample.h"

static const char kLetters[] = "CDHW";
enum { MOST_AXES = 4, UNNAMED = '?' };

bool voxsmith_is_possible_size(voxsmith_integers dims) {
  double elements = 1;
  for (int64_t axis = 0; axis < dims.count; ++axis) {
    elements *= (double)voxsmith_most(dims.values[axis], 0);
  }
  return dims.count >= 0 && elements >= 1 && elements <= VOXSMITH_MOST_ELEMENTS;
}

/* Axes of size 1 take the letters that are left: the channels at either end, then in order. */
static void name_axes_of_one(char* axes, int64_t rank, int64_t channels) {
  char* end = axes[0] == UNNAMED ? &axes[0] : &axes[rank - 1];
  if (channels == 1 && *end == UNNAMED) {
    *end = 'C';
  }
  for (const char* letter = rank < MOST_AXES ? "HWDC" : "DHWC"; *letter != '\0'; ++letter) {
    char* unnamed = strchr(axes, UNNAMED);
    if (unnamed != NULL && strchr(axes, *letter) == NULL) {
      *unnamed = *letter;
    }
  }
}

void voxsmith_port_axes(voxsmith_integers port_dims, const voxsmith_layout* port, char axes[5]) {
  memset(axes, 0, MOST_AXES + 1);
  if (port_dims.count < 1 || port_dims.count > MOST_AXES) {
    return;
  }
  int64_t stride = 1;
  for (int64_t axis = port_dims.count - 1; axis >= 0; --axis) {
    const int64_t size = port_dims.values[axis];
    axes[axis] = UNNAMED;
    for (int letter = 0; letter < MOST_AXES && size > 1; ++letter) {
      const int64_t letters_size = letter == 0 ? port->channels : port->extent[letter - 1];
      if (letters_size == size && port->strides[letter] == stride) {
        axes[axis] = kLetters[letter];
      }
    }
    if (size > 1 && axes[axis] == UNNAMED) {
      axes[0] = '\0';
      return;
    }
    stride *= size;
  }
  name_axes_of_one(axes, port_dims.count, port->channels);
}

bool voxsmith_layout_by_axes(voxsmith_integers dims, const char* axes, voxsmith_layout* layout) {
  const int64_t letters = (int64_t)strlen(axes);
  const bool names_channels = strchr(axes, 'C') != NULL;
  const bool skips_channels = names_channels && dims.count == letters - 1;
  if (!names_channels && dims.count == letters + 1 &&
      (dims.values[0] == 1 || dims.values[letters] == 1)) {
    dims = (voxsmith_integers){letters, dims.values + (dims.values[0] == 1 ? 1 : 0)};
  }
  if (dims.count == 0 || (dims.count != letters && !skips_channels)) {
    return false;
  }
  *layout = (voxsmith_layout){.channels = 1, .extent = {1, 1, 1}};
  int64_t stride = 1;
  for (int64_t index = letters - 1; index >= 0; --index) {
    const size_t letter = strcspn(kLetters, (char[]){axes[index], '\0'});
    if (letter == MOST_AXES) {
      return false;
    }
    if (letter > 0 || !skips_channels) {
      const int64_t size = dims.values[--dims.count];
      *(letter == 0 ? &layout->channels : &layout->extent[letter - 1]) = size;
      layout->strides[letter] = stride;
      stride *= size;
    }
  }
  return true;
}

/* Takes the next size that is not 1 off the front, or gives -1. */
static int64_t take_size(voxsmith_integers* dims) {
  while (dims->count > 0) {
    --dims->count;
    const int64_t size = *dims->values++;
    if (size != 1) {
      return size;
    }
  }
  return -1;
}

static bool equal_but_for_ones(voxsmith_integers first, voxsmith_integers second) {
  while (first.count > 0 || second.count > 0) {
    if (take_size(&first) != take_size(&second)) {
      return false;
    }
  }
  return true;
}

bool voxsmith_layout_for_port(voxsmith_integers dims, const char* stated_axes,
                              voxsmith_integers port_dims, const voxsmith_layout* port,
                              voxsmith_layout* layout) {
  if (stated_axes[0] != '\0') {
    return voxsmith_layout_by_axes(dims, stated_axes, layout);
  }
  if (equal_but_for_ones(dims, port_dims)) {
    *layout = *port;
    return true;
  }
  char axes[MOST_AXES + 1];
  voxsmith_port_axes(port_dims, port, axes);
  return voxsmith_layout_by_axes(dims, axes, layout);
}
