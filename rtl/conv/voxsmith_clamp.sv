// Rounds a result, adds the zero point and clamps it. The activation follows by one enabled cycle.
module voxsmith_clamp
  import voxsmith_pkg::*;
(
    input  logic                           clk_i,
    input  logic                           enable_i,
    input  logic signed [HalfStepBits-1:0] half_steps_i,
    input  logic                           overflow_i,    // It does not fit half_steps_i,
    input  logic                           negative_i,    // on this side.
    input  range_t                         range_i,
    output activation_t                    activation_o
);
  typedef logic signed [HalfStepBits-1:0] value_t;

  value_t value_q;
  logic overflow_q, negative_q, too_low, too_high;

  always_ff @(posedge clk_i) begin
    if (enable_i) begin
      value_q <= value_t'((13'(half_steps_i) + 13'(signed'({range_i.zero, 1'b1}))) >>> 1);
      overflow_q <= overflow_i;
      negative_q <= negative_i;
    end
  end

  assign too_low = overflow_q ? negative_q : value_q < value_t'(range_i.min);
  assign too_high = overflow_q ? !negative_q : value_q > value_t'(range_i.max);
  assign activation_o = too_low ? range_i.min : too_high ? range_i.max : activation_t'(value_q);
endmodule
