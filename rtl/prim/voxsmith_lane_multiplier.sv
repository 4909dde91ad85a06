// One lane's 64 multipliers: both blocks of an entry times their quads, summed for each output channel.
// The sums follow the quads by MultiplierLatency cycles. With DspCells, each DSP does two products.
module voxsmith_lane_multiplier
  import voxsmith_isa_pkg::*;
  import voxsmith_pkg::*;
  import voxsmith_prim_pkg::*;
#(
    parameter bit DspCells = UseDspCells
) (
    input  logic       clk_i,
    input  quad_t      quads_i  [       Slots][Pairs],
    input  int         weights_i[EntryWeights],         // From voxsmith_weight_feed.
    output entry_sum_t sums_o   [    Channels]
);
  typedef logic signed [FieldBits-1:0] field_t;

  field_t block_sums[Slots][Channels];

  if (DspCells) begin : gen_cascades
    // Keeps the low field positive, so that it never borrows from the high one.
    localparam logic [47:0] Offset = 48'd1 << (FieldBits - 1);

    for (genvar slot = 0; slot < Slots; slot++) begin : gen_slot
      for (genvar low = 0; low < Channels; low += 2) begin : gen_pair
        logic [47:0] cascade[BlockInputs+1];
        logic [47:0] sums[BlockInputs];

        assign cascade[0] = '0;
        for (genvar position = 0; position < BlockInputs; position++) begin : gen_dsp
          localparam int Index = slot * BlockWeights + low * BlockInputs + position;
          localparam int Cycles = fabric_registers(position);

          activation_t staggered;

          if (Cycles == 0) begin : gen_direct
            assign staggered = quads_i[slot][low/2][position];
          end else begin : gen_delayed
            voxsmith_delay #(
                .Width (8),
                .Cycles(Cycles)
            ) u_delay (
                .clk_i,
                .data_i(quads_i[slot][low/2][position]),
                .data_o(staggered)
            );
          end

          voxsmith_dsp #(
              .First(position == 0),
              .ARegisters(dsp_input_registers(position)),
              .BRegisters(dsp_input_registers(position))
          ) u_dsp (
              .clk_i,
              .a_i({weights_i[Index+BlockInputs][7:0], weights_i[Index][FieldBits-1:0]}),
              .b_i(18'(staggered)),
              .c_i(Offset),
              .cascade_i(cascade[position]),
              .cascade_o(cascade[position+1]),
              .sum_o(sums[position])
          );
        end
        assign block_sums[slot][low]   = sums[BlockInputs-1][0+:FieldBits] ^ field_t'(Offset);
        assign block_sums[slot][low+1] = sums[BlockInputs-1][FieldBits+:FieldBits];
      end
    end
  end else begin : gen_plain
    for (genvar slot = 0; slot < Slots; slot++) begin : gen_slot
      for (genvar pair = 0; pair < Pairs; pair++) begin : gen_pair
        quad_t quad_q;
        int inputs[BlockInputs];

        always_ff @(posedge clk_i) quad_q <= quads_i[slot][pair];

        for (genvar position = 0; position < BlockInputs; position++) begin : gen_input
          assign inputs[position] = int'(signed'(quad_q[position]));
        end

        for (genvar channel = 2 * pair; channel < 2 * pair + 2; channel++) begin : gen_channel
          localparam int Index = slot * BlockWeights + channel * BlockInputs;
          field_t sum_q;

          // The ULX3S's floor plan finds each multiplier by this name.
          for (genvar position = 0; position < BlockInputs; position++) begin : gen_input
            int product;
            assign product = weights_i[Index+position] * inputs[position];
          end

          always_ff @(posedge clk_i) begin
            sum_q <= field_t'((gen_input[0].product + gen_input[1].product) +
                              (gen_input[2].product + gen_input[3].product));
          end
          assign block_sums[slot][channel] = sum_q;
        end
      end
    end
  end

  // The plain twin has its products after two cycles, and waits for the rest.
  for (genvar channel = 0; channel < Channels; channel++) begin : gen_sum
    voxsmith_delay #(
        .Width ($bits(entry_sum_t)),
        .Cycles(DspCells ? 1 : MultiplierLatency - 2)
    ) u_delay (
        .clk_i,
        .data_i(entry_sum_t'(block_sums[0][channel]) + entry_sum_t'(block_sums[1][channel])),
        .data_o(sums_o[channel])
    );
  end

`ifndef SYNTHESIS
  // A cycle for each DSP, two more in the last one, and one to add the blocks.
  initial the_cascades_take_as_long : assert (MultiplierLatency == BlockInputs + 3);
`endif
endmodule
