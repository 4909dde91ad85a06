#include "compiler/codegen/stage_emitter.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "compiler/codegen/operations.hpp"

namespace voxsmith::compiler {
namespace {

/// A box of some storage, as one instruction touches it.
struct Access {
  std::shared_ptr<Storage> storage;
  View view;
  /// The storage's number for the view's plane 0. Only the parts of a joined tensor have another.
  int64_t first_plane = 0;

  Box stored_box() const {
    Box box = view.box;
    box[kPlaneAxis].start += first_plane;
    return box;
  }
};

Access part_of(const Home& home, const Box& box) {
  return {home.storage, home.storage->view().window(box)};
}

std::vector<View> views_of(std::span<const Access> accesses) {
  std::vector<View> views;
  for (const Access& access : accesses) {
    views.push_back(access.view);
  }
  return views;
}

class StageEmitter {
 public:
  StageEmitter(const EngineGraph& graph, const Schedule& schedule, int32_t index,
               const Machine& machine, TensorHomes& homes, Listing& listing)
      : index_(index),
        scheduled_(schedule.stages[index]),
        tiling_(scheduled_.tiling),
        stage_(make_stage(graph, scheduled_.first_step, scheduled_.last_step, schedule.resident)),
        tiled_(graph, stage_, tiling_, machine.overlap),
        machine_(machine),
        homes_(homes),
        listing_(listing),
        current_(stage_.operands.size()),
        tiles_made_(stage_.operands.size()),
        tables_(stage_.steps.size()),
        plane_edges_(stage_.steps.size()) {
    for (size_t step = 0; step < stage_.steps.size(); ++step) {
      for (const AxisTile& tile : tiled_.cuts[kPlaneAxis]) {
        const Range planes = tile[stage_.steps[step].output];
        plane_edges_[step].insert({planes.start, planes.start + planes.count});
      }
    }
  }

  void run(std::vector<uint8_t>& constants) {
    load_tables(constants);
    prepare_array();
    const int leader = machine_.overlap ? order_of_units(stage_, tiled_.layout).leading_operand
                                        : Operand::kOutside;
    for (int64_t tile = 0; tile < tiled_.tiles(); ++tile) {
      if (leader == Operand::kOutside) {
        put_away(provide_for(tile, 0));
        continue;
      }
      Access present = provide_for(tile, leader);
      Access next = provide_for(std::min(tile + 1, tiled_.tiles() - 1), leader);
      current_[leader] = std::move(present);
      put_away(provide_for(tile, 0));
      current_[leader] = std::move(next);
    }
  }

 private:
  /// Makes that tile the present one.
  Access provide_for(size_t tile, int operand) {
    const std::array<int, kAxes> inner_first =
        tiling_.planes_outer ? std::array{kWidthAxis, kHeightAxis, kDepthAxis, kPlaneAxis}
                             : std::array{kPlaneAxis, kWidthAxis, kHeightAxis, kDepthAxis};
    for (const int axis : inner_first) {
      tile_[axis] = &tiled_.cuts[axis][tile % tiled_.cuts[axis].size()];
      tile /= tiled_.cuts[axis].size();
    }
    return provide(operand, box_of(operand));
  }

  /// What the present tile needs of the operand.
  Box box_of(int operand) const {
    return {(*tile_[0])[operand], (*tile_[1])[operand], (*tile_[2])[operand], (*tile_[3])[operand]};
  }

  void emit(const isa::Operation& operation, int step, std::span<const Access> reads,
            const Access& write, const WeightSlice& weights = {}) {
    isa::Instruction instruction{operation};
    const isa::Queue queue = instruction.queue();
    const int64_t ordinal = ++listing_.counts[queue];
    for (const Access& read : reads) {
      include(instruction.wait, read.storage->read(read.stored_box(), queue, ordinal));
    }
    include(instruction.wait, write.storage->write(write.stored_box(), queue, ordinal));
    listing_.instructions.push_back({instruction, stage_.steps[step].step->layer, index_, weights});
  }

  /// The first Conv of a step that sums its outputs starts the sums afresh.
  void emit_conv(isa::Conv conv, int step, std::span<const Access> reads, const Access& write,
                 const WeightSlice& weights) {
    conv.clear_sums = static_cast<int>(conv.summed_width != 0 && !std::exchange(has_summed_, true));
    emit(conv, step, reads, write, weights);
  }

  /// A norm's scales and the drain's table serve all tiles, and need only the conv queue's own
  /// order.
  void prepare_array() {
    for (const StageStep& member : stage_.steps) {
      const ArrayStep* conv = member.step->array();
      const auto add = [&](isa::ConvKind kind) {
        ++listing_.counts[isa::kConvQueue];
        listing_.instructions.push_back(
            {{isa::Conv{.kind = kind}}, member.step->layer, index_, {.step = conv, .kind = kind}});
      };
      if (conv != nullptr && !conv->norm.empty()) {
        add(isa::kNormalize);
      }
      if (conv != nullptr && conv->table) {
        add(isa::kFillTable);
      }
    }
  }

  void load_tables(std::vector<uint8_t>& constants) {
    int64_t address = scheduled_.space.begin + tiled_.layout.tables_offset;
    for (int step = 0; step < std::ssize(stage_.steps); ++step) {
      const VectorStep* vector = stage_.steps[step].step->vector();
      if (vector == nullptr || !vector->table) {
        continue;
      }
      const Axes size{1, 1, 1, isa::kTableWords};
      const int64_t offset =
          append_constants(constants, std::bit_cast<std::array<uint8_t, 256>>(*vector->table));
      const View view = whole_tensor(address, size);
      tables_[step] = {homes_.buffer().claim(view, {address, address + isa::kTableWords}), view};
      const View source = whole_tensor(offset / isa::kWordBytes, size);
      emit(isa::Load{transfer_between(isa::kConstantsRegion, source, view)}, step, {},
           tables_[step]);
      address += isa::kTableWords;
    }
  }

  /// The next copy of the operand's tile buffer, laid out for `box`.
  Access claim_tile(int operand, const Box& box) {
    const TileBuffer& buffer = tiled_.layout.buffers[operand];
    const int64_t copy = tiles_made_[operand]++ % buffer.copies;
    View view{scheduled_.space.begin + buffer.offset + copy * buffer.words(), box};
    view.strides[kWidthAxis] = 1;
    view.strides[tiling_.row_axis()] = buffer.pitch;
    view.strides[tiling_.slice_axis()] = box[tiling_.row_axis()].count * buffer.pitch;
    view.strides[kPlaneAxis] = box[kDepthAxis].count * box[kHeightAxis].count * buffer.pitch;
    return {homes_.buffer().claim(view, {view.base, view.base + buffer.words()}), view};
  }

  /// Makes a box of the operand ready in the buffer, unless it is there already.
  Access provide(int operand, const Box& box) {
    Access& access = current_[operand];
    if (access.storage != nullptr && access.view.box == box) {
      return access;
    }
    const Operand& role = stage_.operands[operand];
    const bool in_place = tiled_.layout.buffers[operand].in_place;
    access = in_place ? part_of(homes_[role.tensor], box) : claim_tile(operand, box);
    if (!in_place || role.producer != Operand::kOutside) {
      fill(role, access);
    }
    return access;
  }

  void fill(const Operand& role, const Access& tile) {
    if (volume(size_of(tile.view.box)) == 0) {
      return;
    }
    if (role.producer == Operand::kOutside) {
      fetch(role, tile);
    } else {
      compute(role.producer, tile);
    }
  }

  void fetch(const Operand& role, const Access& tile) {
    const Home& home = homes_[role.tensor];
    const Access source = part_of(home, tile.view.box);
    emit(home.region
             ? isa::Operation(isa::Load{transfer_between(*home.region, source.view, tile.view)})
             : copy_between(source.view, tile.view),
         role.consumer, {&source, 1}, tile);
  }

  void put_away(const Access& tile) {
    if (tiled_.layout.buffers[0].in_place) {
      return;
    }
    const Operand& role = stage_.operands[0];
    const Home& home = homes_[role.tensor];
    const Access target = part_of(home, tile.view.box);
    emit(home.region
             ? isa::Operation(isa::Store{transfer_between(*home.region, target.view, tile.view)})
             : copy_between(tile.view, target.view),
         role.producer, {&tile, 1}, target);
  }

  void compute(int step, const Access& output) {
    const StageStep& member = stage_.steps[step];
    if (tiling_.chunk_planes > 0) {
      convolve_in_chunks(output);
      return;
    }
    if (member.step->joins()) {
      join(member, output);
      return;
    }
    std::vector<Access> inputs;
    for (const int operand : member.inputs) {
      inputs.push_back(provide(operand, box_of(operand)));
    }
    if (member.step->array() != nullptr) {
      convolve(step, inputs, output);
    } else {
      make_pieces(step, std::move(inputs), output);
    }
  }

  void join(const StageStep& member, const Access& output) {
    const Range reached = inputs_reached(*member.step, kPlaneAxis, output.view.box[kPlaneAxis]);
    for (int64_t input = reached.start; input <= reached.last(); ++input) {
      const int operand = member.inputs[input];
      const int64_t first_plane = member.step->vector()->pieces[input].target[kPlaneAxis].start;
      Access part{output.storage, {0, box_of(operand)}, first_plane};
      View placed = output.view.window(part.stored_box());
      placed.box = part.view.box;
      fill(stage_.operands[operand], {output.storage, placed, output.first_plane + first_plane});
    }
  }

  void make_pieces(int step, std::vector<Access> inputs, const Access& output) {
    const std::vector<View> views = views_of(inputs);
    if (tables_[step].storage != nullptr) {
      inputs.push_back(tables_[step]);
    }
    for (const Piece& piece : stage_.steps[step].step->vector()->pieces) {
      if (const auto operation =
              vector_operation(piece, views, output.view, tables_[step].view.base)) {
        emit(*operation, step, inputs, output);
      }
    }
  }

  /// The groups from `first` that one instruction runs. They end wherever any tile's planes begin
  /// or end, so that no group is packed twice. Without overlap, they must all be in the ring at
  /// once.
  int64_t groups_at_once(int step, int64_t first) const {
    const ArrayStep& conv = *stage_.steps[step].step->array();
    const int64_t end = *plane_edges_[step].upper_bound(first);
    int64_t entries = 0;
    for (int64_t group = first; group < end && !machine_.overlap; ++group) {
      entries += 1 + conv.lists[group].entries();
      if (entries > machine_.ring_capacity()) {
        return std::max<int64_t>(1, group - first);
      }
    }
    return end - first;
  }

  void convolve(int step, std::span<const Access> inputs, const Access& output) {
    const ArrayStep& conv = *stage_.steps[step].step->array();
    const Range planes = output.view.box[kPlaneAxis];
    std::vector<View> views = views_of(inputs);
    View target = output.view;
    for (int64_t first = planes.start; first <= planes.last();) {
      const int64_t groups = groups_at_once(step, first);
      target.box[kPlaneAxis] = {first, groups};
      emit_conv(conv_operation(conv, tiling_, views, target), step, inputs,
                {output.storage, target, output.first_plane},
                {&conv, first, groups, tiling_.height_outer});
      first += groups;
      target.base += groups * target.strides[kPlaneAxis];
      if (views.size() > 1) {
        views[1].base += groups * views[1].strides[kPlaneAxis];
      }
    }
  }

  /// The accumulators carry one pass from each chunk of the input to the next.
  void convolve_in_chunks(const Access& output) {
    const StageStep& member = stage_.steps[0];
    const ArrayStep& conv = *member.step->array();
    const int source = member.inputs[0];
    const Box whole = box_of(source);
    const int64_t end_plane = whole[kPlaneAxis].last() + 1;
    const int64_t first_depth = output.view.box[kDepthAxis].start - conv.pad[0];
    for (int64_t plane = whole[kPlaneAxis].start; plane < end_plane;
         plane += tiling_.chunk_planes) {
      for (int64_t tap = 0; tap < conv.kernel[0]; tap += tiling_.chunk_taps) {
        const Range depths{first_depth + tap * conv.dilation[0], tiling_.chunk_taps,
                           conv.dilation[0]};
        const Range planes{plane, std::min(tiling_.chunk_planes, end_plane - plane)};
        const Box chunk{planes, clip(depths, whole[kDepthAxis]), whole[kHeightAxis],
                        whole[kWidthAxis]};
        std::vector<Access> inputs;
        for (const int operand : member.inputs) {
          inputs.push_back(provide(operand, operand == source ? chunk : box_of(operand)));
        }
        isa::Conv operation = conv_operation(conv, tiling_, views_of(inputs), output.view);
        operation.resume = static_cast<int>(plane > whole[kPlaneAxis].start || tap > 0);
        operation.hold =
            static_cast<int>(planes.last() + 1 < end_plane || tap + depths.count < conv.kernel[0]);
        emit_conv(operation, 0, inputs, output,
                  {&conv, output.view.box[kPlaneAxis].start, 1, false, plane, planes.count, tap,
                   depths.count});
      }
    }
  }

  int32_t index_;
  const ScheduledStage& scheduled_;
  const Tiling& tiling_;
  Stage stage_;
  TiledStage tiled_;
  const Machine& machine_;
  TensorHomes& homes_;
  Listing& listing_;
  std::array<const AxisTile*, kAxes> tile_{};  ///< The present one.
  /// For each operand: what the buffer holds of it, and how often that changed.
  std::vector<Access> current_;
  std::vector<int64_t> tiles_made_;
  /// For each step: its table, and where its tiles' planes begin and end.
  std::vector<Access> tables_;
  std::vector<std::set<int64_t>> plane_edges_;
  bool has_summed_ = false;
};

}  // namespace

Listing list_instructions(const EngineGraph& graph, const Schedule& schedule,
                          const Machine& machine, TensorHomes& homes,
                          std::vector<uint8_t>& constants) {
  Listing listing;
  for (int32_t index = 0; index < std::ssize(schedule.stages); ++index) {
    const ScheduledStage& stage = schedule.stages[index];
    homes.place_output(stage);
    StageEmitter(graph, schedule, index, machine, homes, listing).run(constants);
    if (const Step& last = graph.steps[stage.last_step]; last.then) {
      listing.host_steps.push_back(
          {listing.instructions.size(), *last.then, graph.steps[stage.last_step + 1].array()});
      listing.host_steps.back().step.layer = last.layer;
      listing.host_steps.back().step.sums_offset = homes.byte_offset(last.output);
    }
  }
  return listing;
}

}  // namespace voxsmith::compiler
