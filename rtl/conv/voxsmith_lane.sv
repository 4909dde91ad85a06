// One output position: padding, 64 multipliers, 8 accumulators and a requantiser. A lane makes no
// decision and never stalls. Its windows and moves are due at WindowStage, its word at DataStage,
// and the accumulators' controls at SumStage.
module voxsmith_lane
  import voxsmith_isa_pkg::*;
  import voxsmith_pkg::*;
(
    input logic clk_i,

    input  logic              shift_i,
    input  grid_point_t       origin_i,
    output grid_point_t       origin_o,
    input  logic              move_i,
    input  logic              restart_i,
    input  grid_point_t       step_i,
    input  wrap_t       [2:1] wrap_i,
    input  window_t           windows_i[Slots][3],

    input word_t       word_i,
    input activation_t pad_i,
    input int          weights_i[EntryWeights],

    input logic accumulate_i,
    input logic capture_i,
    input logic clear_i,

    input  drain_t                 drain_i,
    input  logic            [31:0] bias_i,
    input  multipliers_t           multipliers_i,
    input  word_t                  residual_i,
    input  residual_scale_t        residual_scale_i,
    input  range_t                 range_i,
    output word_t                  word_o
);
  logic [Slots-1:0] is_inside;
  word_t padded;
  entry_sum_t sums[Channels];
  logic [31:0] totals[Channels];

  voxsmith_lane_position u_position (
      .*,
      .inside_o(is_inside)
  );

  assign padded = {
    is_inside[1] ? word_i[BlockInputs+:BlockInputs] : {BlockInputs{pad_i}},
    is_inside[0] ? word_i[0+:BlockInputs] : {BlockInputs{pad_i}}
  };

  voxsmith_lane_multiplier u_multiplier (
      .clk_i,
      .word_i(padded),
      .weights_i,
      .sums_o(sums)
  );

  for (genvar channel = 0; channel < Channels; channel++) begin : gen_channel
    logic [31:0] accumulator_d, accumulator_q, total_q;

    assign accumulator_d = accumulator_q + 32'(sums[channel]);

    always_ff @(posedge clk_i) begin
      if (capture_i) total_q <= accumulator_d;
      if (clear_i) accumulator_q <= '0;
      else if (accumulate_i) accumulator_q <= accumulator_d;
    end
    assign totals[channel] = total_q;
  end

  voxsmith_requantizer u_requantizer (
      .*,
      .totals_i(totals)
  );
endmodule
