/// NIfTI, through the format's reference library. Its loader, and ITK's on top of it, are not used:
/// they fill a truncated file with zeros, prefer x.nii to x.nii.gz, and lack NIfTI-2.

#include <fmt/format.h>
#include <nifti1_io.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "base/error.hpp"
#include "data/formats/elements.hpp"
#include "data/formats/scan_files.hpp"
#include "data/formats/scan_source.hpp"

namespace voxsmith {
namespace {

constexpr int kHeaderBytes = 348;
constexpr int kNifti2HeaderBytes = 540;
constexpr int kExtensionFlagBytes = 4;
constexpr int64_t kChunkVoxels = 1 << 18;
constexpr int64_t kLongestAxis = std::numeric_limits<int16_t>::max();

struct CloseStream {
  void operator()(znzptr* stream) const { znzclose(stream); }
};
using Stream = std::unique_ptr<znzptr, CloseStream>;

InputError damaged(const Path& path, const std::string& cause) {
  return {path.string(), cause, "Save or copy it again as NIfTI (.nii or .nii.gz)"};
}

ElementType element_type(const Path& path, int datatype, bool swapped) {
  int bytes = 0;
  int swap_bytes = 0;
  nifti_datatype_sizes(datatype, &bytes, &swap_bytes);
  switch (datatype) {
    case DT_UINT8:
    case DT_UINT16:
    case DT_UINT32:
    case DT_UINT64:
      return {ElementType::kUnsigned, bytes, swapped};
    case DT_INT8:
    case DT_INT16:
    case DT_INT32:
    case DT_INT64:
      return {ElementType::kSigned, bytes, swapped};
    case DT_FLOAT32:
    case DT_FLOAT64:
      return {ElementType::kFloat, bytes, swapped};
    default:
      throw InputError(
          path.string(),
          fmt::format("its data type {} is not a plain number", nifti_datatype_string(datatype)),
          "Save it with integer or float voxels");
  }
}

/// NIfTI-2 has the same fields in wider types, at the offsets that nifti2.h gives.
nifti_1_header narrowed(const Path& path, const uint8_t* bytes, bool swapped) {
  const auto field = [&](ElementType::Kind kind, int width, int offset) {
    float value = 0;
    decode_elements({kind, width, swapped}, bytes + offset, {&value, 1});
    return value;
  };
  const auto real = [&](int offset) { return field(ElementType::kFloat, 8, offset); };
  const auto small = [&](int width, int offset) {
    const float value = field(ElementType::kSigned, width, offset);
    if (std::abs(value) > kLongestAxis) {
      throw damaged(path, fmt::format("its header has a size past the limit of {}", kLongestAxis));
    }
    return static_cast<int16_t>(value);
  };
  nifti_1_header header{.sizeof_hdr = kHeaderBytes};
  std::memcpy(header.magic, bytes[5] == '+' ? "n+1" : "ni1", sizeof header.magic);
  header.datatype = small(2, 12);
  for (int axis = 0; axis < 8; ++axis) {
    header.dim[axis] = small(8, 16 + 8 * axis);
    header.pixdim[axis] = real(104 + 8 * axis);
  }
  header.vox_offset = field(ElementType::kSigned, 8, 168);
  header.scl_slope = real(176);
  header.scl_inter = real(184);
  header.qform_code = small(4, 344);
  header.sform_code = small(4, 348);
  int offset = 352;
  for (float* value : {&header.quatern_b, &header.quatern_c, &header.quatern_d, &header.qoffset_x,
                       &header.qoffset_y, &header.qoffset_z}) {
    *value = real(std::exchange(offset, offset + 8));
  }
  for (float* row : {header.srow_x, header.srow_y, header.srow_z}) {
    std::generate_n(row, 4, [&] { return real(std::exchange(offset, offset + 8)); });
  }
  header.xyzt_units = static_cast<char>(small(4, 500));
  return header;
}

/// The size of the header that starts with these four bytes, or 0.
int header_bytes(const uint8_t* start, bool swapped) {
  float size = 0;
  decode_elements({ElementType::kSigned, 4, swapped}, start, {&size, 1});
  return size == kHeaderBytes || size == kNifti2HeaderBytes ? static_cast<int>(size) : 0;
}

class NiftiSource final : public ScanSource {
 public:
  explicit NiftiSource(const Path& path) : path_(path) {
    const nifti_1_header header = read_header();
    if (header.dim[0] < 1 || header.dim[0] > 7 ||
        !(header.vox_offset >= 0 && header.vox_offset < 1e9F)) {
      throw damaged(path, "its header is damaged");
    }
    shape = checked_scan_shape(path, {header.dim + 1, header.dim + 1 + header.dim[0]});
    image_.reset(nifti_convert_nhdr2nim(header, nullptr));
    if (!image_) {
      throw damaged(path, "its header is damaged");
    }
    offset_ = static_cast<int>(header.vox_offset);
    is_pair_ = !NIFTI_ONEFILE(header);
    if (NIFTI_VERSION(header) == 0) {
      take_analyze_conventions(header);
    }
    find_affine();
    step = type_.kind == ElementType::kFloat ? 0 : std::abs(image_->scl_slope);
  }

  const nifti_image& image() const { return *image_; }

  /// Grows with what is read, so that a false header costs no memory.
  std::vector<float> read_values() override {
    const Path file = is_pair_ ? pair_voxels_of(path_) : path_;
    const Stream stream(znzopen(file.c_str(), "rb", 1));
    if (!stream) {
      throw damaged(file, "it cannot be read");
    }
    znzseek(stream.get(), is_pair_ ? offset_ : std::max(offset_, least_offset_), SEEK_SET);
    std::vector<float> values;
    std::vector<uint8_t> chunk;
    while (std::ssize(values) < shape.elements()) {
      const int64_t count = std::min(kChunkVoxels, shape.elements() - std::ssize(values));
      chunk.resize(count * type_.bytes);
      if (znzread(chunk.data(), 1, chunk.size(), stream.get()) != chunk.size()) {
        throw damaged(file, "it is truncated or damaged");
      }
      values.resize(values.size() + count);
      decode_elements(type_, chunk.data(), std::span(values).last(count));
    }
    // zlib compares its checksum on reaching the end.
    if (znzread(chunk.data(), 1, 1, stream.get()) > 1) {
      throw damaged(file, "it is damaged");
    }
    if (const double slope = image_->scl_slope; slope != 0) {
      for (float& value : values) {
        value = static_cast<float>(value * slope + image_->scl_inter);
      }
    }
    return values;
  }

 private:
  nifti_1_header read_header() {
    std::array<uint8_t, kNifti2HeaderBytes> bytes{};
    const Stream stream(znzopen(path_.c_str(), "rb", 1));
    if (!stream || znzread(bytes.data(), 1, kHeaderBytes, stream.get()) != kHeaderBytes) {
      throw damaged(path_, "it is truncated, or cannot be read");
    }
    const bool swapped = header_bytes(bytes.data(), false) == 0;
    const int size = header_bytes(bytes.data(), swapped);
    if (size == 0) {
      throw damaged(path_, "not a NIfTI file");
    }
    const size_t rest = size - kHeaderBytes;
    if (znzread(&bytes[kHeaderBytes], 1, rest, stream.get()) != rest) {
      throw damaged(path_, "it is truncated");
    }
    nifti_1_header header{};
    std::memcpy(&header, bytes.data(), kHeaderBytes);
    if (size == kNifti2HeaderBytes) {
      header = narrowed(path_, bytes.data(), swapped);
    } else if (swapped) {
      swap_nifti_header(&header, 1);
    }
    least_offset_ = size + kExtensionFlagBytes;
    type_ = element_type(path_, header.datatype, swapped);
    return header;
  }

  /// As SPM and nibabel read it: i runs to the left, and there may be a slope where NIfTI has it.
  void take_analyze_conventions(const nifti_1_header& header) {
    image_->sform_code = NIFTI_XFORM_ALIGNED_ANAT;
    image_->sto_xyz = image_->qto_xyz;
    image_->sto_xyz.m[0][0] *= -1;
    for (int axis = 0; axis < 3; ++axis) {
      float* row = image_->sto_xyz.m[axis];
      row[3] = -row[axis] * static_cast<float>(shape.extent[axis] - 1) / 2;
    }
    image_->scl_slope = std::isfinite(header.scl_slope) ? header.scl_slope : 0;
    image_->scl_inter = std::isfinite(header.scl_inter) ? header.scl_inter : 0;
  }

  void find_affine() {
    const mat44& matrix = image_->sform_code > 0 ? image_->sto_xyz : image_->qto_xyz;
    const double millimetres = image_->xyz_units == NIFTI_UNITS_METER    ? 1e3
                               : image_->xyz_units == NIFTI_UNITS_MICRON ? 1e-3
                                                                         : 1;
    for (int row = 0; row < 3; ++row) {
      for (int column = 0; column < 4; ++column) {
        affine[row][column] = matrix.m[row][column] * millimetres;
      }
    }
  }

  Path path_;
  std::unique_ptr<nifti_image, void (*)(nifti_image*)> image_{nullptr, nifti_image_free};
  ElementType type_;
  int offset_ = 0;
  int least_offset_ = 0;
  bool is_pair_ = false;
};

nifti_image geometry_of(const ScanSource& source) {
  if (const auto* nifti = dynamic_cast<const NiftiSource*>(&source)) {
    return nifti->image();
  }
  nifti_image image{};
  for (int row = 0; row < 3; ++row) {
    std::ranges::copy(source.affine[row], image.sto_xyz.m[row]);
  }
  nifti_mat44_to_quatern(image.sto_xyz, &image.quatern_b, &image.quatern_c, &image.quatern_d,
                         &image.qoffset_x, &image.qoffset_y, &image.qoffset_z, &image.dx, &image.dy,
                         &image.dz, &image.qfac);
  image.qform_code = image.sform_code = NIFTI_XFORM_SCANNER_ANAT;
  image.xyz_units = NIFTI_UNITS_MM;
  image.ndim = 3;
  return image;
}

nifti_1_header header_for(const ScanSource& like, int64_t channels, int datatype) {
  nifti_image image = geometry_of(like);
  image.nifti_type = NIFTI_FTYPE_NIFTI1_1;
  image.iname_offset = kHeaderBytes + kExtensionFlagBytes;
  image.ndim = channels > 1 ? 4 : std::min(image.ndim, 3);
  image.nx = static_cast<int>(like.shape.extent[0]);
  image.ny = static_cast<int>(like.shape.extent[1]);
  image.nz = static_cast<int>(like.shape.extent[2]);
  image.nt = static_cast<int>(channels);
  image.nu = image.nv = image.nw = 1;
  image.dt = 1;
  image.datatype = datatype;
  nifti_datatype_sizes(datatype, &image.nbyper, &image.swapsize);
  image.scl_slope = 1;
  image.scl_inter = image.cal_min = image.cal_max = 0;
  image.intent_code = datatype == DT_FLOAT32 ? NIFTI_INTENT_NONE : NIFTI_INTENT_LABEL;
  image.descrip[0] = image.intent_name[0] = '\0';
  return nifti_convert_nim2nhdr(&image);
}

template <class Element>
bool write_as(znzFile stream, const std::vector<float>& values, const ScanSource& like,
              int datatype) {
  const auto write = [&](const void* bytes, size_t count) {
    return znzwrite(bytes, 1, count, stream) == count;
  };
  const nifti_1_header header =
      header_for(like, std::ssize(values) / like.shape.positions(), datatype);
  const std::array<char, kExtensionFlagBytes> no_extensions{};
  bool good = write(&header, kHeaderBytes) && write(no_extensions.data(), no_extensions.size());
  for (auto first = values.begin(); good && first != values.end();) {
    const auto last = first + std::min(kChunkVoxels, values.end() - first);
    const std::vector<Element> chunk(std::exchange(first, last), last);
    good = write(chunk.data(), chunk.size() * sizeof(Element));
  }
  return good;
}

}  // namespace

bool starts_as_scan(const Path& path) {
  const Stream stream(znzopen(path.c_str(), "rb", 1));
  std::array<uint8_t, 4> start{};
  return stream && znzread(start.data(), 1, start.size(), stream.get()) == start.size() &&
         header_bytes(start.data(), false) + header_bytes(start.data(), true) > 0;
}

std::unique_ptr<ScanSource> open_nifti(const Path& path) {
  return std::make_unique<NiftiSource>(path);
}

void write_nifti(const Path& path, const std::vector<float>& values, ScanContent content,
                 const ScanSource& like) {
  if (std::ranges::max(like.shape.extent) > kLongestAxis) {
    throw InputError(path.string(),
                     fmt::format("NIfTI-1 cannot hold an axis of more than {}", kLongestAxis),
                     "Write an .npy file instead");
  }
  StagedOutput output(path);
  // zlib's quickest level, as nibabel has it. Masks are small at any level.
  const int compressed = nifti_is_gzfile(path.c_str());
  znzFile stream = znzopen(output.path().c_str(), compressed != 0 ? "wb1" : "wb", compressed);
  const auto write = [&] {
    if (content == ScanContent::kProbabilities) {
      return write_as<float>(stream, values, like, DT_FLOAT32);
    }
    return std::ranges::max(values) < 256 ? write_as<uint8_t>(stream, values, like, DT_UINT8)
                                          : write_as<int32_t>(stream, values, like, DT_INT32);
  };
  const bool written = stream != nullptr && write();
  if (znzclose(stream) != 0 || !written) {
    throw InputError(path.string(), "cannot be written",
                     "Choose a place that is writable and has room");
  }
  output.commit();
}

}  // namespace voxsmith
