#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

static const char kFirstLine[] = "voxsmith-bundle 1\n";
static const char kManifest[] = "manifest.txt";
enum { MOST_MANIFEST_BYTES = 65536, LAST_LINE_BYTES = 13 };

/* zlib's CRC-32. */
static uint32_t checksum(const char* bytes, size_t size) {
  uint32_t table[256];
  for (uint32_t byte = 0; byte < 256; ++byte) {
    table[byte] = byte;
    for (int bit = 0; bit < 8; ++bit) {
      table[byte] = (table[byte] >> 1) ^ ((table[byte] & 1) != 0 ? 0xEDB88320 : 0);
    }
  }
  uint32_t sum = UINT32_MAX;
  for (size_t index = 0; index < size; ++index) {
    sum = (sum >> 8) ^ table[(sum ^ (uint8_t)bytes[index]) & 255];
  }
  return ~sum;
}

static voxsmith_status damaged(const voxsmith_model* model, const char* name, const char* cause) {
  return voxsmith_fail(model->engine, VOXSMITH_BAD_BUNDLE,
                       "%s/%s: %s. Copy the whole bundle again, in binary mode.", model->folder,
                       name, cause);
}

static voxsmith_status read_whole(const voxsmith_model* model, const char* name,
                                  uint64_t most_bytes, bundle_file* file) {
  char path[4096];
  const bool named = snprintf(path, sizeof path, "%s/%s", model->folder, name) < (int)sizeof path;
  FILE* stream = named ? fopen(path, "rb") : NULL;
  if (stream == NULL) {
    return damaged(model, name, named ? strerror(errno) : "the path is too long");
  }
  const long size = fseek(stream, 0, SEEK_END) == 0 ? ftell(stream) : -1;
  if (size < 0 || (uint64_t)size > most_bytes || fseek(stream, 0, SEEK_SET) != 0) {
    fclose(stream);
    return damaged(model, name, "it is damaged: its size is wrong");
  }
  file->size = (size_t)size;
  file->bytes = calloc(file->size + 1, 1);
  const bool whole = file->bytes != NULL && fread(file->bytes, 1, file->size, stream) == file->size;
  fclose(stream);
  if (!whole) {
    return damaged(model, name, "it cannot be read into memory");
  }
  file->checksum = checksum(file->bytes, file->size);
  return VOXSMITH_OK;
}

static voxsmith_status check_manifest(const voxsmith_model* model, const bundle_file* manifest) {
  const size_t body = manifest->size < LAST_LINE_BYTES ? 0 : manifest->size - LAST_LINE_BYTES;
  char last_line[LAST_LINE_BYTES + 1];
  snprintf(last_line, sizeof last_line, "end %08" PRIx32 "\n", checksum(manifest->bytes, body));
  if (strcmp(manifest->bytes + body, last_line) != 0) {
    return damaged(model, kManifest, "it is damaged: its checksum is wrong");
  }
  if (strncmp(manifest->bytes, kFirstLine, strlen(kFirstLine)) != 0) {
    return voxsmith_fail(model->engine, VOXSMITH_BAD_BUNDLE,
                         "%s: the bundle's format is not version 1. Update the driver.",
                         model->folder);
  }
  return VOXSMITH_OK;
}

static voxsmith_status read_listed(const voxsmith_model* model, const char* manifest,
                                   const char* name, bundle_file* file) {
  char start[64];
  snprintf(start, sizeof start, "\nfile %s ", name);
  const char* line = strstr(manifest, start);
  if (line == NULL) {
    return damaged(model, name, "the manifest does not list it");
  }
  char* rest = NULL;
  const uint64_t size = strtoull(line + strlen(start), &rest, 10);
  const voxsmith_status status = read_whole(model, name, size, file);
  if (status == VOXSMITH_OK && (file->size != size || file->checksum != strtoul(rest, NULL, 16))) {
    return damaged(model, name, "it is damaged: its size or checksum is wrong");
  }
  return status;
}

voxsmith_status voxsmith_read_file(const voxsmith_model* model, const char* name,
                                   bundle_file* file) {
  bundle_file manifest = {0};
  voxsmith_status status = read_whole(model, kManifest, MOST_MANIFEST_BYTES, &manifest);
  if (status == VOXSMITH_OK) {
    status = check_manifest(model, &manifest);
  }
  if (status == VOXSMITH_OK) {
    status = read_listed(model, manifest.bytes, name, file);
  }
  free(manifest.bytes);
  return status;
}
